find_package(CUDAToolkit 13 REQUIRED)

add_library(vgpu_toolchain STATIC
  compile.cpp dependencies.cpp locations.cpp nvcc_flags.cpp process.cpp)
target_link_libraries(vgpu_toolchain PUBLIC vgpu_launch_file PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(vgpu_toolchain PRIVATE -O1)

# The real file's folder holds the toolkit's libraries alone, where a link's may hold others.
file(REAL_PATH ${CUDA_cudart_LIBRARY} cudart)
cmake_path(GET cudart PARENT_PATH toolkit_libraries)
file(REAL_PATH ${CUDAToolkit_NVCC_EXECUTABLE} nvcc)
set_property(SOURCE locations.cpp PROPERTY COMPILE_DEFINITIONS
  VGPU_NVCC_PATH="${nvcc}"
  VGPU_HOST_COMPILER_PATH="${CMAKE_CXX_COMPILER}"
  VGPU_C_COMPILER_PATH="${CMAKE_C_COMPILER}"
  VGPU_TOOLKIT_LIBRARIES="${toolkit_libraries}")
