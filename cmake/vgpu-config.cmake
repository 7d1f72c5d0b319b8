# Supplies the library vgpu::vgpu, the executable vgpu::command, and vgpu_add_tests().
include("${CMAKE_CURRENT_LIST_DIR}/VgpuTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/VgpuAddTests.cmake")
