# What `vgpu exec` offers to programs lies in share/vgpu, in the build tree as once installed.
function(add_shared_file source destination)
  configure_file(${source} ${PROJECT_BINARY_DIR}/share/vgpu/${destination} COPYONLY)
  cmake_path(GET destination PARENT_PATH folder)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/vgpu/${folder}/ DESTINATION share/vgpu/${folder}
    USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
endfunction()

add_shared_file(hip/hip_runtime.h include/hip/hip_runtime.h)
add_shared_file(hip/hipcc bin/hipcc)
file(GLOB plugin RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} triton/*/*.py triton/*.dist-info/*)
foreach(file IN LISTS plugin)
  add_shared_file(${file} ${file})
endforeach()

add_library(vgpu_blas OBJECT cublas/matrix.cpp)
target_include_directories(vgpu_blas SYSTEM PUBLIC ${CUDA_INCLUDE_DIR})

function(add_blas_library name source header)
  file(READ ${CUDA_INCLUDE_DIR}/${header} text)
  string(REGEX MATCHALL "CUBLASWINAPI[ \n]+cublas[A-Za-z0-9_]+" missing "${text}")
  list(TRANSFORM missing REPLACE "CUBLASWINAPI[ \n]+(.+)" "VGPU_MISSING(\\1)")
  list(REMOVE_DUPLICATES missing)
  list(JOIN missing "\n" missing)
  configure_file(cublas/missing.cpp.in ${name}_missing.cpp @ONLY)
  set(version_script ${CMAKE_CURRENT_BINARY_DIR}/${name}.map)
  file(CONFIGURE OUTPUT ${version_script} CONTENT "lib${name}.so.13 { global: cublas*; local: *; };")

  add_library(${name} SHARED ${source} ${CMAKE_CURRENT_BINARY_DIR}/${name}_missing.cpp)
  set_target_properties(${name} PROPERTIES SOVERSION 13 CXX_VISIBILITY_PRESET default)
  target_compile_options(${name} PRIVATE -O1)
  target_link_libraries(${name} PRIVATE vgpu_blas cudart ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE -static-libstdc++
    LINKER:--version-script=${version_script},-Bsymbolic-functions,--gc-sections,--as-needed)
endfunction()

add_blas_library(cublas cublas/cublas.cpp cublas_api.h)
add_blas_library(cublasLt cublas/cublas_lt.cpp cublasLt.h)
