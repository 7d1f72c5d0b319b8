#include "clients/cublas/matrix.h"

#include <cuda_fp8.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdio>
#include <dlfcn.h>

namespace vgpu::blas {
namespace {

/// Calls `visit` with a value of the C++ type that `type` names.
template <class Visit> auto withType(cudaDataType type, const Visit& visit) {
  switch (type) {
  case CUDA_R_64F:
    return visit(double{});
  case CUDA_R_32F:
    return visit(float{});
  case CUDA_R_16F:
    return visit(__half{});
  case CUDA_R_16BF:
    return visit(__nv_bfloat16{});
  case CUDA_R_8F_E4M3:
    return visit(__nv_fp8_e4m3{});
  case CUDA_R_8F_E5M2:
    return visit(__nv_fp8_e5m2{});
  case CUDA_R_32I:
    return visit(int32_t{});
  case CUDA_R_8I:
    return visit(int8_t{});
  default:
    refuse("the data type", type);
  }
}

template <class T> double widen(T value) {
  if constexpr (std::is_class_v<T>)
    return static_cast<float>(value);
  else
    return value;
}

template <class T> T narrow(double value) {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_integral_v<T>)
    return std::isnan(value)
               ? 0
               : T(std::clamp<double>(std::rint(value), Limits::min(), Limits::max()));
  else
    return T(value);
}

/// The host's BLAS starts threads as it loads, so only a process that multiplies gets it.
auto* findDgemm() {
  using Dgemm = void(const char*, const char*, const int*, const int*, const int*, const double*,
                     const double*, const int*, const double*, const int*, const double*, double*,
                     const int*, size_t, size_t);
  void* library = dlopen("libblas.so.3", RTLD_NOW);
  if (!library) {
    std::fprintf(stderr, "vgpu: error: cuBLAS needs a host BLAS, such as OpenBLAS: %s\n",
                 dlerror());
    throw Failure{CUBLAS_STATUS_NOT_INITIALIZED};
  }
  return reinterpret_cast<Dgemm*>(dlsym(library, "dgemm_"));
}

void copyColumns(void* to, size_t toPitch, const void* from, size_t fromPitch, size_t bytes,
                 size_t columns, cudaMemcpyKind kind, cudaStream_t stream) {
  checkCuda(cudaMemcpy2DAsync(to, toPitch, from, fromPitch, bytes, columns, kind, stream));
  checkCuda(cudaStreamSynchronize(stream));
}

void checkReachable(const Matrix& matrix, cudaStream_t stream) {
  require(matrix.data != nullptr);
  cudaStreamCaptureStatus capture{};
  checkCuda(cudaStreamIsCapturing(stream, &capture));
  if (capture != cudaStreamCaptureStatusNone)
    refuse("a stream with the capture status", capture);
  cudaPointerAttributes attributes{};
  checkCuda(cudaPointerGetAttributes(&attributes, matrix.data));
  if (matrix.onHost || attributes.type != cudaMemoryTypeUnregistered)
    return;
  std::fprintf(stderr, "vgpu: error: cuBLAS was given %p, which is not device memory\n",
               matrix.data);
  throw Failure{CUBLAS_STATUS_EXECUTION_FAILED};
}

} // namespace

void refuse(const char* what, long number) {
  std::fprintf(stderr, "vgpu: error: cuBLAS on vgpu does not support %s %ld\n", what, number);
  throw Failure{CUBLAS_STATUS_NOT_SUPPORTED};
}

void checkCuda(cudaError_t status) {
  require(status == cudaSuccess, CUBLAS_STATUS_EXECUTION_FAILED);
}

const char* nameOf(cublasStatus_t status) {
  switch (status) {
  case CUBLAS_STATUS_SUCCESS:
    return "CUBLAS_STATUS_SUCCESS";
  case CUBLAS_STATUS_NOT_INITIALIZED:
    return "CUBLAS_STATUS_NOT_INITIALIZED";
  case CUBLAS_STATUS_ALLOC_FAILED:
    return "CUBLAS_STATUS_ALLOC_FAILED";
  case CUBLAS_STATUS_INVALID_VALUE:
    return "CUBLAS_STATUS_INVALID_VALUE";
  case CUBLAS_STATUS_MAPPING_ERROR:
    return "CUBLAS_STATUS_MAPPING_ERROR";
  case CUBLAS_STATUS_EXECUTION_FAILED:
    return "CUBLAS_STATUS_EXECUTION_FAILED";
  case CUBLAS_STATUS_NOT_SUPPORTED:
    return "CUBLAS_STATUS_NOT_SUPPORTED";
  default:
    return "CUBLAS_STATUS_INTERNAL_ERROR";
  }
}

Values Values::zeros(int64_t rows, int64_t columns) {
  return {rows, columns, std::vector<double>(rows * columns)};
}

Values Values::transposed() const {
  Values result = zeros(columns, rows);
  for (int64_t column = 0; column < columns; ++column)
    for (int64_t row = 0; row < rows; ++row)
      result.elements[row * columns + column] = elements[column * rows + row];
  return result;
}

Matrix Matrix::operand(const void* data, cudaDataType type, cublasOperation_t operation,
                       int64_t rows, int64_t columns, int64_t leading) {
  require(operation <= CUBLAS_OP_C);
  const bool transposed = operation != CUBLAS_OP_N;
  if (transposed)
    std::swap(rows, columns);
  require(std::min(rows, columns) >= 0 && leading >= std::max<int64_t>(rows, 1));
  require(std::max(leading, columns) <= INT_MAX, CUBLAS_STATUS_NOT_SUPPORTED);
  return {data, type, rows, columns, leading, transposed};
}

Matrix Matrix::vector(const void* data, cudaDataType type, int64_t count, int64_t step) {
  Matrix column = operand(data, type, CUBLAS_OP_T, count, 1, std::abs(step));
  column.leading = step;
  return column;
}

Matrix Matrix::scalar(const void* data, cudaDataType type, bool onHost) {
  return {.data = data, .type = type, .onHost = onHost};
}

Matrix Matrix::advancedBy(int64_t elements) const {
  Matrix moved = *this;
  moved.data = withType(
      type, [&]<class T>(T) -> const void* { return static_cast<const T*>(data) + elements; });
  return moved;
}

Values Matrix::load(cudaStream_t stream) const {
  if (rows * columns == 0)
    return Values::zeros(operandRows(), operandColumns());
  checkReachable(*this, stream);
  Values values = Values::zeros(rows, columns);
  withType(type, [&]<class T>(T) {
    std::vector<T> stored(values.elements.size());
    copyColumns(stored.data(), rows * sizeof(T), data, std::abs(leading) * sizeof(T),
                rows * sizeof(T), columns, onHost ? cudaMemcpyHostToHost : cudaMemcpyDefault,
                stream);
    std::ranges::transform(stored, values.elements.begin(), widen<T>);
  });
  if (leading < 0)
    std::ranges::reverse(values.elements);
  return transposed ? values.transposed() : values;
}

void Matrix::store(const Values& values, cudaStream_t stream) const {
  if (rows * columns == 0)
    return;
  checkReachable(*this, stream);
  withType(type, [&]<class T>(T) {
    std::vector<T> stored(values.elements.size());
    std::ranges::transform((transposed ? values.transposed() : values).elements, stored.begin(),
                           narrow<T>);
    if (leading < 0)
      std::ranges::reverse(stored);
    copyColumns(const_cast<void*>(data), std::abs(leading) * sizeof(T), stored.data(),
                rows * sizeof(T), rows * sizeof(T), columns,
                onHost ? cudaMemcpyHostToHost : cudaMemcpyDefault, stream);
  });
}

Values multiplyAdd(double alpha, const Matrix& a, const Matrix& b, double beta, const Matrix& c,
                   cudaStream_t stream) {
  const auto m = static_cast<int>(c.operandRows()), n = static_cast<int>(c.operandColumns());
  const int k = alpha == 0 ? 0 : static_cast<int>(a.operandColumns());
  require(a.operandRows() == m && b.operandColumns() == n && a.operandColumns() == b.operandRows());
  Values result = beta == 0 ? Values::zeros(m, n) : c.load(stream);
  for (double& element : result.elements)
    element *= beta;
  if (m == 0 || n == 0 || k == 0)
    return result;

  static auto* const dgemm = findDgemm();
  const Values left = a.load(stream), right = b.load(stream);
  const double one = 1;
  dgemm("N", "N", &m, &n, &k, &alpha, left.elements.data(), &m, right.elements.data(), &k, &one,
        result.elements.data(), &m, 1, 1);
  return result;
}

} // namespace vgpu::blas
