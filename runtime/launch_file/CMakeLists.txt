find_package(nlohmann_json 3.11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(vgpu_launch_file STATIC ${sources})
target_include_directories(vgpu_launch_file PUBLIC ../include)
target_link_libraries(vgpu_launch_file PUBLIC LLVMSupport LLVMDemangle nlohmann_json::nlohmann_json)
