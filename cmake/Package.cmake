# What `cmake --install` lays down, and so what the archive and the wheel hold: the command, the
# libraries, and the package for find_package(vgpu). They find each other from `bin` and `lib`, so
# those names are fixed.
include(CMakePackageConfigHelpers)

option(VGPU_BUNDLE_LIBRARIES "Install the shared libraries that vgpu needs along with it" ON)

# conda's compiler adds its own folder to every run path, which an installed file must not keep.
function(set_installed_rpath target folder rpath)
  if(VGPU_BUNDLE_LIBRARIES)
    install(CODE "file(RPATH_SET NEW_RPATH [[${rpath}]]
      FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}/$<TARGET_FILE_NAME:${target}>\")")
  endif()
endfunction()

set(libraries vgpu_shared vgpu_hook vgpu_clock cuda cudart cublas cublasLt)
# `vgpu exec` puts `lib` on the search path of other programs, so our dependencies lie below it.
set(rpath $ORIGIN/../lib:$ORIGIN/../lib/vgpu)
# With `lib` on its own path, `vgpu test --driver libcuda.so.1` would take ours for the card's.
set(command_rpath $ORIGIN/../lib/vgpu)

set_target_properties(vgpu_command PROPERTIES EXPORT_NAME command)
set_target_properties(vgpu_shared PROPERTIES EXPORT_NAME vgpu)
# One RPATH serves both trees. To make room for another, CMake would pad it with empty entries,
# which have the loader search the working folder.
set_target_properties(vgpu_command ${libraries} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${rpath} INSTALL_RPATH_USE_LINK_PATH ON)
set_target_properties(vgpu_command PROPERTIES INSTALL_RPATH ${command_rpath})
target_compile_features(vgpu_shared INTERFACE cxx_std_20)
# A linker with a sysroot of its own does not follow that RPATH to our dependencies.
target_link_options(vgpu_shared INTERFACE $<INSTALL_INTERFACE:LINKER:--allow-shlib-undefined>)

install(TARGETS vgpu_command vgpu_shared EXPORT vgpu RUNTIME_DEPENDENCY_SET needed
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib INCLUDES DESTINATION include)
list(REMOVE_ITEM libraries vgpu_shared)
install(TARGETS ${libraries} RUNTIME_DEPENDENCY_SET needed LIBRARY DESTINATION lib)
if(VGPU_BUNDLE_LIBRARIES)
  if(POLICY CMP0207)
    install(CODE "cmake_policy(SET CMP0207 NEW)")
  endif()
  # Every Linux has glibc's libraries and libgcc, and the C++ library is linked in.
  install(RUNTIME_DEPENDENCY_SET needed DESTINATION lib/vgpu
    PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|mvec|dl|rt|util|pthread|gcc_s)\\.so")
endif()
set_installed_rpath(vgpu_command bin ${command_rpath})
foreach(library IN ITEMS vgpu_shared ${libraries})
  set_installed_rpath(${library} lib ${rpath})
endforeach()

install(DIRECTORY runtime/include/vgpu DESTINATION include)
install(FILES docs/launch-file.schema.json LICENSE DESTINATION share/vgpu)
# The notices of the projects whose code is linked in or bundled. conda keeps them in its cache.
file(GLOB records $ENV{CMAKE_PREFIX_PATH}/conda-meta/*.json)
list(FILTER records INCLUDE REGEX "/(antlr-cpp-runtime|cli11|libedit|libhwy|libzlib|llvmdev|\
lz4-c|nanobind|ncurses|nlohmann_json|zstd)-[0-9][^/]*$")
foreach(record IN LISTS records)
  file(READ ${record} json)
  string(JSON name GET "${json}" name)
  string(JSON folder ERROR_VARIABLE ignored GET "${json}" extracted_package_dir)
  install(DIRECTORY ${folder}/info/licenses/ DESTINATION share/vgpu/licenses/${name} OPTIONAL)
endforeach()
install(DIRECTORY samples DESTINATION share/vgpu PATTERN __pycache__ EXCLUDE)

install(EXPORT vgpu NAMESPACE vgpu:: FILE VgpuTargets.cmake DESTINATION lib/cmake/vgpu)
write_basic_package_version_file(vgpu-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/vgpu-config.cmake cmake/VgpuAddTests.cmake
  ${PROJECT_BINARY_DIR}/vgpu-config-version.cmake DESTINATION lib/cmake/vgpu)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME vgpu-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
include(CPack)
