// What cuBLAS and cuBLASLt share. Operands are copied to the host, where the arithmetic is in
// double precision, and results are rounded to their type as they are copied back.
#pragma once

#include <cublas_api.h>

#include <new>
#include <vector>

namespace vgpu::blas {

struct Failure {
  cublasStatus_t status;
};

inline void require(bool condition, cublasStatus_t status = CUBLAS_STATUS_INVALID_VALUE) {
  if (!condition)
    throw Failure{status};
}

/// Prints that vgpu lacks `what`, and throws.
[[noreturn]] void refuse(const char* what, long number);

/// Runs an entry point's body, so that no exception reaches C.
template <class Body> cublasStatus_t enter(const Body& body) {
  try {
    body();
    return CUBLAS_STATUS_SUCCESS;
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::exception&) {
    return CUBLAS_STATUS_ALLOC_FAILED;
  }
}

template <class T> T& given(T* pointer, cublasStatus_t status = CUBLAS_STATUS_INVALID_VALUE) {
  require(pointer != nullptr, status);
  return *pointer;
}

/// A column-major matrix on the host, with no gaps.
struct Values {
  int64_t rows = 0, columns = 0;
  std::vector<double> elements;

  static Values zeros(int64_t rows, int64_t columns);
  Values transposed() const;
};

/// A column-major matrix in the caller's memory.
struct Matrix {
  const void* data = nullptr;
  cudaDataType type = CUDA_R_32F;
  int64_t rows = 1, columns = 1, leading = 1;
  bool transposed = false; ///< The operation sees the transpose of what is stored.
  bool onHost = false;

  /// One whose shape is `rows` by `columns` after the operation.
  static Matrix operand(const void* data, cudaDataType type, cublasOperation_t operation,
                        int64_t rows, int64_t columns, int64_t leading);
  /// A column of elements that lie `step` apart. A negative step runs from the last to the first.
  static Matrix vector(const void* data, cudaDataType type, int64_t count, int64_t step);
  static Matrix scalar(const void* data, cudaDataType type, bool onHost);

  Matrix advancedBy(int64_t elements) const;
  int64_t operandRows() const { return transposed ? columns : rows; }
  int64_t operandColumns() const { return transposed ? rows : columns; }

  /// Both wait for the stream.
  Values load(cudaStream_t stream) const;
  void store(const Values& values, cudaStream_t stream) const;
};

/// alpha * a * b + beta * c. An operand whose factor is 0 is not read.
Values multiplyAdd(double alpha, const Matrix& a, const Matrix& b, double beta, const Matrix& c,
                   cudaStream_t stream);

void checkCuda(cudaError_t status);
const char* nameOf(cublasStatus_t status);

} // namespace vgpu::blas
