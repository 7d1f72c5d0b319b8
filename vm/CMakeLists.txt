find_package(hwy REQUIRED CONFIG)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(vgpu_vm STATIC ${sources})
# Kernels see neither errno nor exception flags, and without them lane loops become vector code.
target_compile_options(vgpu_vm PUBLIC -fno-math-errno -fno-trapping-math -fno-strict-aliasing)
# clang converts unsigned integers by a subtraction, which would turn 0 into -0 when rounding down.
set_source_files_properties(isa/convert_float.cpp PROPERTIES
  COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-frounding-math>)
target_link_libraries(vgpu_vm PUBLIC vgpu_frontend Threads::Threads PRIVATE LLVMSupport)
# Highway's operations are all in its headers.
target_include_directories(vgpu_vm SYSTEM PRIVATE
  $<TARGET_PROPERTY:hwy::hwy,INTERFACE_INCLUDE_DIRECTORIES>)
