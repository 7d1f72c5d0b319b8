find_package(CLI11 2.6 REQUIRED)
find_library(EDIT_LIBRARY edit REQUIRED)

add_library(vgpu_hook MODULE hook/hook.cpp hook/jit.cpp)
target_link_libraries(vgpu_hook PRIVATE vgpu_toolchain ${CMAKE_DL_LIBS})
# It is preloaded into other people's programs, which must keep their own C++ runtime.
target_link_options(vgpu_hook PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL
  LINKER:--gc-sections LINKER:--as-needed)

add_library(vgpu_clock MODULE hook/clock.cpp)
target_link_libraries(vgpu_clock PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(vgpu_clock PRIVATE -fno-threadsafe-statics -fno-exceptions)
target_link_options(vgpu_clock PRIVATE LINKER:--as-needed)

file(GLOB sources CONFIGURE_DEPENDS *.cpp debug/*.cpp golden/*.cpp kernels/*.cpp programs/*.cpp)
add_executable(vgpu_command ${sources})
set_target_properties(vgpu_command PROPERTIES OUTPUT_NAME vgpu)
target_link_libraries(vgpu_command PRIVATE
  vgpu_launch_file vgpu_runtime vgpu_toolchain CLI11::CLI11 ${EDIT_LIBRARY} ${CMAKE_DL_LIBS})
target_include_directories(vgpu_command SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
# The time goes to the engine, so the command's own code is built to compile quickly.
target_compile_options(vgpu_command PRIVATE -O1)
target_link_options(vgpu_command PRIVATE LINKER:--as-needed)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  target_link_options(vgpu_command PRIVATE -static-libstdc++)
endif()
add_dependencies(vgpu_command vgpu_hook vgpu_clock cuda cudart cublas cublasLt)
add_executable(vgpu::command ALIAS vgpu_command)

set_property(SOURCE main.cpp PROPERTY COMPILE_DEFINITIONS VGPU_VERSION="${PROJECT_VERSION}")
set_property(SOURCE main.cpp PROPERTY COMPILE_OPTIONS -O0)
