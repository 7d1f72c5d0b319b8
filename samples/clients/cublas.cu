// nvcc: -lcublas -lcublasLt
// cuBLAS: a kernel checks itself against gemm, and the other routines against known results.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <algorithm>
#include <cassert>
#include <cstdio>
#include <vector>

/// Column-major, as in cuBLAS: c is m by n, with one thread for each element.
__global__ void multiply(const float* a, const float* b, float* c, int k) {
  float sum = 0;
  for (int i = 0; i < k; ++i)
    sum += a[i * blockDim.x + threadIdx.x] * b[threadIdx.y * k + i];
  c[threadIdx.y * blockDim.x + threadIdx.x] = sum;
}

template <class T = float> T* managed(std::vector<float> values) {
  T* array;
  cudaMallocManaged(&array, values.size() * sizeof(T));
  std::copy(values.begin(), values.end(), array);
  return array;
}

void check(cublasStatus_t status) { assert(status == CUBLAS_STATUS_SUCCESS); }

void expect(const float* array, std::vector<float> values) {
  cudaDeviceSynchronize();
  assert(std::equal(values.begin(), values.end(), array));
}

const float one = 1, zero = 0, two = 2;

/// relu(a * b + bias).
void multiplyWithLt(const float* a, const float* b, float* d) {
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t layout;
  check(cublasLtCreate(&handle));
  check(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  check(cublasLtMatrixLayoutCreate(&layout, CUDA_R_32F, 2, 2, 2));
  const cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  const float* bias = managed({-12, 100});
  check(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue,
                                       sizeof epilogue));
  check(cublasLtMatmulDescSetAttribute(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias,
                                       sizeof bias));
  check(cublasLtMatmul(handle, product, &one, a, layout, b, layout, &zero, d, layout, d, layout,
                       nullptr, nullptr, 0, nullptr));
  check(cublasLtMatrixLayoutDestroy(layout));
  check(cublasLtMatmulDescDestroy(product));
  check(cublasLtDestroy(handle));
}

int main() {
  cublasHandle_t handle;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  check(cublasCreate(&handle));
  check(cublasSetStream(handle, stream));

  const std::vector<float> counting = {1, 2, 3, 4, 5, 6};
  float *a = managed(counting), *ours = managed({0, 0, 0, 0}), *c = managed({0, 0, 0, 0});
  multiply<<<1, dim3(2, 2), 0, stream>>>(a, a, ours, 3);
  check(cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 3, &one, a, 2, a, 3, &zero, c, 2));
  cudaDeviceSynchronize();
  expect(c, {ours, ours + 4});

  const __half* halves = managed<__half>(counting);
  check(cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, 2, 2, 3, &two, halves, CUDA_R_16F, 3, halves,
                     CUDA_R_16F, 3, &one, c, CUDA_R_32F, 2, CUBLAS_COMPUTE_32F,
                     CUBLAS_GEMM_DEFAULT));
  expect(c, {50, 92, 113, 218});

  check(cublasSgemmStridedBatched(handle, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &one, a, 1, 2, a, 2, 0,
                                  &zero, c, 1, 1, 3));
  expect(c, {5, 11, 17});

  check(cublasSgemv(handle, CUBLAS_OP_T, 2, 3, &one, a, 2, a, 2, &zero, c, 1));
  expect(c, {7, 15, 23});

  check(cublasSaxpy(handle, 3, &two, a, -2, c, 1));
  expect(c, {17, 21, 25});

  float dot = 0;
  check(cublasSdot(handle, 3, a, 1, a + 3, 1, &dot));
  assert(dot == 32);

  multiplyWithLt(a, a, c);
  expect(c, {0, 110, 3, 122});
  check(cublasDestroy(handle));
  std::puts("ok");
}
