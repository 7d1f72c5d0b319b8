cmake_minimum_required(VERSION 3.25)
project(vgpu VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_OPTIMIZE_DEPENDENCIES ON)

option(VGPU_BUILD_TESTS "Build the tests" ON)
option(VGPU_BUILD_PYTHON "Build the Python module" ON)

# pip builds from a copy of the source, and with relative paths it shares the checkout's objects.
if(SKBUILD AND CMAKE_CXX_COMPILER_LAUNCHER STREQUAL ccache)
  list(APPEND CMAKE_CXX_COMPILER_LAUNCHER base_dir=${PROJECT_SOURCE_DIR})
endif()

# A contracted multiply-add would change a kernel's bits.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
include_directories(${PROJECT_SOURCE_DIR})
# The libgcc_s of older systems lacks the conversions of half floats, so they are linked in.
string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -lgcc")

find_package(Threads REQUIRED)
find_package(LLVM REQUIRED CONFIG)
target_include_directories(LLVMSupport SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})

add_subdirectory(grammar)
add_subdirectory(frontend)
add_subdirectory(vm)
add_subdirectory(runtime)
add_subdirectory(runtime/launch_file)
add_subdirectory(runtime/toolchain)
add_subdirectory(clients)
add_subdirectory(tools)
include(cmake/Package.cmake)
if(VGPU_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(VGPU_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
