find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 2.12 CONFIG REQUIRED)

# build/python/vgpu is laid out as the wheel is, with links to the sources, `bin` and `lib`.
set(package ${CMAKE_CURRENT_BINARY_DIR}/vgpu)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS vgpu/*.py vgpu/*.pyi vgpu/py.typed)
foreach(path IN LISTS modules CMAKE_RUNTIME_OUTPUT_DIRECTORY CMAKE_LIBRARY_OUTPUT_DIRECTORY)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()

nanobind_add_module(vgpu_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN vgpu
  core/devices.cpp core/events.cpp core/interrupts.cpp core/module.cpp core/paused.cpp)
target_link_libraries(vgpu_python PRIVATE vgpu_shared ${CMAKE_DL_LIBS})
target_link_options(vgpu_python PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL,--as-needed)
set_target_properties(vgpu_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/lib)
set_property(SOURCE core/module.cpp PROPERTY COMPILE_DEFINITIONS VGPU_VERSION="${PROJECT_VERSION}")
add_dependencies(vgpu_python vgpu_command)

add_custom_target(python_stubs
  COMMAND ${Python_EXECUTABLE} -m nanobind.stubgen --import . --module vgpu._core
          --output-file ${CMAKE_CURRENT_SOURCE_DIR}/vgpu/_core.pyi
  DEPENDS vgpu_python)

if(SKBUILD)
  install(TARGETS vgpu_python LIBRARY DESTINATION .)
  set_installed_rpath(vgpu_python . $ORIGIN/lib)
  install(FILES ${modules} DESTINATION .)
  install(PROGRAMS vgpu/__main__.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME vgpu)
endif()
