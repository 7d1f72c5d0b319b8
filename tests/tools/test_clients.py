"""What vgpu offers other languages' tools. tests/clients/run tries the tools themselves."""

import sys

import pytest

OVERRUN = """__device__ void count(int* values) {
  atomicAdd(values + 1000, 1);
}
extern "C" __global__ void k(int* values) {
  values[0] = 1;
  count(values);
  values[1] = 2;
}
"""

GRID_SYNC = """#include <cstdio>
__managed__ int rows[4][256];
__global__ void mirror() {
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  rows[0][column] = column;
  for (int row = 1; row < 4; ++row) {
    cudaCGSynchronize(cudaCGGetIntrinsicHandle(cudaCGScopeGrid), 0);
    rows[row][column] = rows[row - 1][255 - column] + 1000;
  }
}
int main() {
  cudaLaunchCooperativeKernel(mirror, 4, 64, nullptr);
  cudaDeviceSynchronize();
  std::printf("%d %d", rows[3][0], rows[3][255]);
}
"""

CUBLAS = """#include <cublas_v2.h>
#include <cstdio>
int main() {
  cublasHandle_t handle;
  cublasCreate(&handle);
  float *a, one = 1, host[4] = {};
  cudaMalloc(&a, sizeof host);
  const auto gemm = [&](cublasHandle_t handle, const float* b, int size, int leading) {
    std::puts(cublasGetStatusName(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, size, size, size,
                                              &one, a, leading, b, leading, &one, a, leading)));
  };
  gemm(handle, a, 2, 2);
  gemm(handle, nullptr, 0, 1);
  gemm(nullptr, a, 2, 2);
  gemm(handle, a, 2, 1);
  gemm(handle, host, 2, 2);
  gemm(handle, a, 3, 3);
  std::puts(cublasGetStatusName(cublasSswap(handle, 1, a, 1, a, 1)));
}
"""


@pytest.mark.parametrize("flags", [[], ["-rdc=true"]])
def test_a_fault_in_a_cubin_names_the_source_line(work, flags):
    work.write("k.cu", OVERRUN)
    work.vgpu("exec", "--", "nvcc", "-cubin", "-arch=sm_90", *flags, "k.cu")
    assert "k.cu:2" in work.vgpu("run", "k.cubin", "values=s32:4", status=1).stderr


def test_a_kernel_is_named_without_the_tags_that_numba_adds(work):
    work.write_kernel("_ZN8__main__4stepB2v1B4cw51Ev", "trap;")
    message = work.vgpu("run", "_ZN8__main__4stepB2v1B4cw51Ev.ptx", status=1).stderr
    assert "in kernel '__main__::step'" in message


def test_the_device_runtime_synchronises_a_grid_as_numba_asks_it_to(work):
    work.write("app.cu", GRID_SYNC)
    assert work.vgpu("run", "--check", "app.cu", "-rdc=true").stdout == "3255 3000"


def test_hipcc_builds_a_hip_program(work):
    work.vgpu("exec", "--", "hipcc", work.root / "samples/clients/streams.hip", "-o", "app")
    assert work.vgpu("exec", "--", "./app").stdout.endswith("ok\n")


def test_cublas_refuses_bad_operands_and_names_what_it_lacks(work):
    work.write("app.cu", CUBLAS)
    result = work.vgpu("run", "app.cu", "-lcublas")
    assert result.stdout.replace("CUBLAS_STATUS_", "").split() == [
        "SUCCESS",
        "SUCCESS",
        "NOT_INITIALIZED",
        "INVALID_VALUE",
        "EXECUTION_FAILED",
        "EXECUTION_FAILED",
        "NOT_SUPPORTED",
    ]
    assert "not device memory" in result.stderr
    assert "cublasSswap_v2 is not supported" in result.stderr


def test_ptxas_checks_the_old_targets_that_gcc_names(work):
    work.write("old.ptx", ".version 6.0\n.target sm_35\n.address_size 64\n.entry k() { ret; }\n")
    work.vgpu("exec", "--", "ptxas", "-c", "-o", "/dev/null", "old.ptx", "--gpu-name", "sm_35")


def test_triton_would_find_the_plugin_which_knows_the_extent_of_a_view(work):
    script = """
import numpy, importlib.metadata
[plugin] = importlib.metadata.entry_points(group="triton.backends", name="cpu")
whole = numpy.zeros((4, 8), numpy.int32)
print(*(end - whole.ctypes.data for end in plugin.load().Array(whole[2:0:-1, 1:3]).extent()))
"""
    assert work.vgpu("exec", "--", sys.executable, "-c", script).stdout == "36 76\n"
