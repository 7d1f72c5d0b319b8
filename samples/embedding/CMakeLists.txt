cmake_minimum_required(VERSION 3.25)
project(warp_view CXX)

find_package(vgpu 0.1 REQUIRED)
add_executable(warp_view warp_view.cpp)
target_link_libraries(warp_view PRIVATE vgpu::vgpu)

enable_testing()
vgpu_add_tests(../saxpy)
