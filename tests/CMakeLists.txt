find_package(Catch2 3 REQUIRED)

# One program for each folder of tests, named test_FOLDER.
function(add_suite folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(test_${folder} ${sources})
    target_link_libraries(test_${folder} PRIVATE Catch2::Catch2WithMain ${ARGN})
    # A test's own speed hardly matters, and Catch2's macros are slow to optimise.
    target_compile_options(test_${folder} PRIVATE -O0)
    add_test(NAME ${folder} COMMAND test_${folder})
  endif()
endfunction()

add_suite(frontend vgpu_frontend)
add_suite(vm vgpu_vm LLVMSupport)
add_suite(runtime vgpu_runtime LLVMSupport ${LZ4_LIBRARY})
add_suite(debug vgpu_runtime)
add_suite(launch_file vgpu_launch_file)
add_suite(cuda cuda cudart Threads::Threads ${CMAKE_DL_LIBS})
# A linker with its own sysroot does not follow libvgpu's run path to the libraries behind it.
target_link_options(test_cuda PRIVATE LINKER:--allow-shlib-undefined)

include(${PROJECT_SOURCE_DIR}/cmake/VgpuAddTests.cmake)
# Programs cannot have libraries that were built with a sanitizer preloaded.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  vgpu_add_tests(../samples/saxpy ../samples/reduce)
else()
  vgpu_add_tests(../samples)
endif()

add_executable(form_tool forms/form_tool.cpp)
target_link_libraries(form_tool PRIVATE vgpu_vm LLVMSupport)
add_custom_target(instructions_page ${CMAKE_CURRENT_SOURCE_DIR}/forms/manual_page.py DEPENDS form_tool)

add_executable(warp_view ${PROJECT_SOURCE_DIR}/samples/embedding/warp_view.cpp)
target_link_libraries(warp_view PRIVATE vgpu_shared)
target_link_options(warp_view PRIVATE LINKER:--allow-shlib-undefined)

add_executable(fuzzer fuzz/targets.cpp fuzz/mutation.cpp
  ../tools/kernels/shell_arguments.cpp ../tools/kernels/signature.cpp)
target_link_libraries(fuzzer PRIVATE vgpu_runtime vgpu_launch_file vgpu_toolchain)
target_compile_options(fuzzer PRIVATE -O0)
if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  target_sources(fuzzer PRIVATE fuzz/libfuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
else()
  target_sources(fuzzer PRIVATE fuzz/replay.cpp)
endif()
