# ANTLR's packages carry no CMake files that all distributions share.
find_program(ANTLR_TOOL antlr4 REQUIRED)
find_path(ANTLR_INCLUDE_DIR antlr4-runtime.h PATH_SUFFIXES antlr4-runtime REQUIRED)
find_library(ANTLR_LIBRARY NAMES libantlr4-runtime.a antlr4-runtime REQUIRED)

set(generated PtxLexer.cpp PtxLexer.h PtxParser.cpp PtxParser.h)
list(TRANSFORM generated PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
# A relative name keeps this folder's path out of the generated files.
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${ANTLR_TOOL} -Dlanguage=Cpp -Werror -no-listener -package vgpu::grammar
          -o ${CMAKE_CURRENT_BINARY_DIR} Ptx.g4
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS Ptx.g4
  COMMENT "Generating the PTX parser")

add_library(vgpu_grammar STATIC ${generated})
# One translation unit reads ANTLR's headers once.
set_target_properties(vgpu_grammar PROPERTIES UNITY_BUILD ON)
target_compile_options(vgpu_grammar PRIVATE -w)
target_compile_definitions(vgpu_grammar PUBLIC ANTLR4CPP_STATIC)
target_include_directories(vgpu_grammar SYSTEM PUBLIC ${ANTLR_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(vgpu_grammar PUBLIC ${ANTLR_LIBRARY} Threads::Threads)
