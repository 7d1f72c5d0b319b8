find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(nlohmann_json 3.11 REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)
find_path(CUDA_INCLUDE_DIR cuda_runtime_api.h REQUIRED
  PATH_SUFFIXES targets/x86_64-linux/include targets/sbsa-linux/include cuda/include)

# The runtime and its C++ API, for programs of this project.
file(GLOB sources CONFIGURE_DEPENDS *.cpp check/*.cpp)
file(GLOB debug_sources CONFIGURE_DEPENDS debug/*.cpp)
file(GLOB profile_sources CONFIGURE_DEPENDS profile/*.cpp)
file(GLOB page_sources CONFIGURE_DEPENDS profile/web/*)
set(page ${CMAKE_CURRENT_BINARY_DIR}/generated/page.inc)
add_custom_command(OUTPUT ${page} DEPENDS ${page_sources} COMMENT "Embedding the HTML report"
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=${page} -P ${CMAKE_CURRENT_SOURCE_DIR}/profile/web/embed.cmake)
add_library(vgpu_runtime STATIC ${sources} ${debug_sources} ${profile_sources} ${page})
set_property(SOURCE profile/page.cpp PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
# These spend their time in the compiler, on JSON's templates, and little when they run.
set_property(SOURCE ${profile_sources} PROPERTY COMPILE_OPTIONS -O1)
set_property(SOURCE ${debug_sources} PROPERTY COMPILE_OPTIONS -O1)
target_include_directories(vgpu_runtime PUBLIC include)
target_link_libraries(vgpu_runtime PUBLIC vgpu_vm nlohmann_json::nlohmann_json
  PRIVATE vgpu_launch_file vgpu_toolchain LLVMSupport LLVMDebugInfoDWARF ${LZ4_LIBRARY})

# The C entry points of both CUDA libraries are generated from the toolkit's headers.
file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.cpp)
file(GLOB cudart_sources CONFIGURE_DEPENDS cudart/*.cpp)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(generated_files ${generated}/driver_procedures.inc ${generated}/cuda-api.md)
foreach(part api.h entries.cpp stubs.cpp errors.inc)
  list(APPEND generated_files ${generated}/driver_${part} ${generated}/cudart_${part})
endforeach()
add_custom_command(
  OUTPUT ${generated}/stamp
  BYPRODUCTS ${generated_files}
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/exports.py
          --compiler ${CMAKE_CXX_COMPILER} --include ${CUDA_INCLUDE_DIR} --output ${generated}
  COMMAND ${CMAKE_COMMAND} -E touch ${generated}/stamp
  DEPENDS exports.py cudart/forwarded.txt ${driver_sources} ${cudart_sources}
  COMMENT "Generating the CUDA libraries' entry points")
add_custom_target(cuda_exports DEPENDS ${generated}/stamp)
add_custom_target(cuda_api_docs
  COMMAND ${CMAKE_COMMAND} -E copy ${generated}/cuda-api.md ${PROJECT_SOURCE_DIR}/docs
  DEPENDS cuda_exports)

function(add_shared_library target version_script)
  add_library(${target} SHARED ${ARGN})
  add_dependencies(${target} cuda_exports)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_include_directories(${target} SYSTEM PRIVATE ${CUDA_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
  # A function whose parameters differ from the toolkit's would otherwise pass as an overload.
  target_compile_options(${target} PRIVATE -Werror=missing-declarations)
  # Threads and signal handlers outlive a dlclose.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${version_script}
    LINKER:-z,defs,-z,nodelete,-Bsymbolic-functions,--gc-sections,--as-needed)
  if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
  set_target_properties(${target} PROPERTIES
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${version_script} BUILD_RPATH_USE_ORIGIN ON)
endfunction()

add_shared_library(vgpu_shared libvgpu.map ${driver_sources})
set_target_properties(vgpu_shared PROPERTIES OUTPUT_NAME vgpu)
target_link_libraries(vgpu_shared PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,vgpu_runtime> LLVMSupport vgpu_launch_file
  ${CMAKE_DL_LIBS})

add_shared_library(cuda driver/libcuda.map
  ${generated}/driver_entries.cpp ${generated}/driver_stubs.cpp)
add_shared_library(cudart cudart/libcudart.map
  ${cudart_sources} ${generated}/cudart_entries.cpp ${generated}/cudart_stubs.cpp)
set_target_properties(cuda PROPERTIES SOVERSION 1)
set_target_properties(cudart PROPERTIES SOVERSION 13)
target_link_libraries(cuda PRIVATE vgpu_shared)
target_link_libraries(cudart PRIVATE vgpu_shared)
target_include_directories(cuda SYSTEM INTERFACE ${CUDA_INCLUDE_DIR})

# These define C functions that no header declares, and do nothing that is worth optimising.
set_source_files_properties(
  ${generated}/driver_entries.cpp ${generated}/driver_stubs.cpp ${generated}/cudart_entries.cpp
  ${generated}/cudart_stubs.cpp PROPERTIES COMPILE_OPTIONS "-Wno-missing-declarations;-O1")
set_source_files_properties(cudart/kernels.cpp PROPERTIES COMPILE_OPTIONS -Wno-missing-declarations)

# libcudart.so.12 is the same shim, compiled against CUDA 12's headers. scripts/cuda12 asks for it.
set(VGPU_CUDA12_INCLUDE_DIR "" CACHE PATH "The folder of CUDA 12's cuda_runtime_api.h")
if(VGPU_CUDA12_INCLUDE_DIR)
  set(older ${CMAKE_CURRENT_BINARY_DIR}/cuda12)
  set(older_generated ${older}/generated/cudart_entries.cpp ${older}/generated/cudart_stubs.cpp)
  add_custom_command(
    OUTPUT ${older}/stamp
    BYPRODUCTS ${older_generated} ${older}/generated/cudart_api.h ${older}/generated/cudart_errors.inc
    COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/exports.py --cuda12
            --compiler ${CMAKE_CXX_COMPILER} --include ${VGPU_CUDA12_INCLUDE_DIR}
            --output ${older}/generated
    # The driver under it is still CUDA 13's.
    COMMAND ${CMAKE_COMMAND} -E create_symlink ${CUDA_INCLUDE_DIR}/cuda.h ${older}/cuda.h
    COMMAND ${CMAKE_COMMAND} -E touch ${older}/stamp
    DEPENDS exports.py cudart/forwarded.txt cudart/12/forwarded.txt cudart/12/older.cpp ${cudart_sources})
  add_shared_library(cudart12 cudart/12/libcudart.map
    ${cudart_sources} cudart/12/older.cpp ${older_generated} ${older}/stamp)
  target_include_directories(cudart12 SYSTEM BEFORE PRIVATE ${older} ${VGPU_CUDA12_INCLUDE_DIR})
  target_compile_options(cudart12 PRIVATE -Wno-missing-declarations -O1)
  target_link_libraries(cudart12 PRIVATE vgpu_shared)
  set_target_properties(cudart12 PROPERTIES OUTPUT_NAME cudart SUFFIX .so.12)
  install(TARGETS cudart12 LIBRARY DESTINATION lib)
endif()
