"""The installed CMake package, as another project uses it."""

import os

EMBEDDER = """#include <vgpu/vgpu.h>
int main() {
  vgpu::Device device;
  vgpu::Buffer y = device.upload(std::vector<float>{2});
  device.loadFile("saxpy.ptx").kernel("saxpy").launch({}, {1, 3.0f, y, y});
  try {
    device.load("not PTX");
  } catch (const vgpu::Error&) {
    return y.read<float>()[0] != 8;
  }
  return 2;
}"""


def test_a_project_links_the_library_and_gives_ctest_its_golden_tests(saxpy):
    def run(*command):
        return saxpy.run(*command, env=dict(os.environ)).stdout

    run("cmake", "--install", saxpy.root / "build", "--prefix", "installed")
    (saxpy / "installed").rename(saxpy / "moved")
    saxpy.write("embedder.cpp", EMBEDDER)
    saxpy.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.25)
        project(user CXX)
        find_package(vgpu 0.1 REQUIRED)
        add_executable(embedder embedder.cpp)
        target_link_libraries(embedder vgpu::vgpu)
        enable_testing()
        vgpu_add_tests(saxpy.vgpu.json PREFIX gpu/ OPTIONS --timeout 30)""",
    )
    run("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={saxpy / 'moved'}")
    run("cmake", "--build", "build")
    run("build/embedder")
    assert "1/1 Test #1: gpu/saxpy.vgpu.json" in run("ctest", "--test-dir", "build")
    assert (
        "moved/lib/libvgpu.so"
        in saxpy.run("moved/bin/vgpu", "exec", "cat", "/proc/self/maps").stdout
    )
