find_package(CLI11 2.6 REQUIRED)
find_package(CUDAToolkit 13 REQUIRED)

add_library(vgpu_nvcc_flags OBJECT hook/nvcc_flags.cpp)

add_library(vgpu_hook MODULE hook/hook.cpp)
target_link_libraries(vgpu_hook PRIVATE vgpu_nvcc_flags ${CMAKE_DL_LIBS})
# It is preloaded into other people's programs, which must keep their own C++ runtime.
target_link_options(vgpu_hook PRIVATE -static-libstdc++ -static-libgcc LINKER:--exclude-libs,ALL
  LINKER:--gc-sections LINKER:--as-needed)

add_library(vgpu_clock MODULE hook/clock.cpp)
target_link_libraries(vgpu_clock PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(vgpu_clock PRIVATE -fno-threadsafe-statics -fno-exceptions)
target_link_options(vgpu_clock PRIVATE LINKER:--as-needed)

file(GLOB sources CONFIGURE_DEPENDS *.cpp golden/*.cpp kernels/*.cpp programs/*.cpp)
add_executable(vgpu_command ${sources})
set_target_properties(vgpu_command PROPERTIES OUTPUT_NAME vgpu)
target_link_libraries(vgpu_command PRIVATE
  vgpu_launch_file vgpu_runtime vgpu_nvcc_flags CLI11::CLI11 ${CMAKE_DL_LIBS})
target_include_directories(vgpu_command SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
# The time goes to the engine, so the command's own code is built to compile quickly.
target_compile_options(vgpu_command PRIVATE -O1)
target_link_options(vgpu_command PRIVATE LINKER:--as-needed)
add_dependencies(vgpu_command vgpu_hook vgpu_clock cuda cudart)
add_executable(vgpu::command ALIAS vgpu_command)

# The real file's folder holds the toolkit's libraries alone, where a link's may hold others.
file(REAL_PATH ${CUDA_cudart_LIBRARY} cudart)
cmake_path(GET cudart PARENT_PATH toolkit_libraries)
file(REAL_PATH ${CUDAToolkit_NVCC_EXECUTABLE} nvcc)
set_property(SOURCE programs/toolchain.cpp PROPERTY COMPILE_DEFINITIONS
  VGPU_NVCC_PATH="${nvcc}"
  VGPU_HOST_COMPILER_PATH="${CMAKE_CXX_COMPILER}"
  VGPU_C_COMPILER_PATH="${CMAKE_C_COMPILER}"
  VGPU_TOOLKIT_LIBRARIES="${toolkit_libraries}")
set_property(SOURCE main.cpp PROPERTY COMPILE_DEFINITIONS VGPU_VERSION="${PROJECT_VERSION}")
set_property(SOURCE main.cpp PROPERTY COMPILE_OPTIONS -O0)
