file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(vgpu_frontend STATIC ${sources})
target_link_libraries(vgpu_frontend PRIVATE vgpu_grammar LLVMSupport)
