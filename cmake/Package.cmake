# What `cmake --install` lays down: the command, the libraries, and the package for
# find_package(vgpu). The command finds its libraries in ../lib, so that name is fixed.
include(CMakePackageConfigHelpers)

set_target_properties(vgpu_command PROPERTIES EXPORT_NAME command)
set_target_properties(vgpu_shared PROPERTIES EXPORT_NAME vgpu)
# One RPATH serves both trees. To make room for another, CMake would pad it with empty entries,
# which have the loader search the working folder.
set_target_properties(vgpu_command vgpu_shared vgpu_hook vgpu_clock cuda cudart cublas cublasLt PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../lib INSTALL_RPATH_USE_LINK_PATH ON)
target_compile_features(vgpu_shared INTERFACE cxx_std_20)
# A linker with a sysroot of its own does not follow that RPATH to our dependencies.
target_link_options(vgpu_shared INTERFACE $<INSTALL_INTERFACE:LINKER:--allow-shlib-undefined>)

install(TARGETS vgpu_command vgpu_shared EXPORT vgpu
  RUNTIME DESTINATION bin LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(TARGETS cuda cudart vgpu_hook vgpu_clock LIBRARY DESTINATION lib)
install(DIRECTORY runtime/include/vgpu DESTINATION include)
install(FILES docs/launch-file.schema.json tools/pytest_vgpu.py LICENSE DESTINATION share/vgpu)

install(EXPORT vgpu NAMESPACE vgpu:: FILE VgpuTargets.cmake DESTINATION lib/cmake/vgpu)
write_basic_package_version_file(vgpu-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/vgpu-config.cmake cmake/VgpuAddTests.cmake
  ${PROJECT_BINARY_DIR}/vgpu-config-version.cmake DESTINATION lib/cmake/vgpu)
