// libcublas: handles, and the real-valued routines that kernels are usually checked against.

#include "clients/cublas/matrix.h"

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cmath>

struct cublasContext {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointerMode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t mathMode = CUBLAS_DEFAULT_MATH;

  vgpu::blas::Matrix scalar(const void* pointer, cudaDataType type) const {
    return vgpu::blas::Matrix::scalar(pointer, type, pointerMode == CUBLAS_POINTER_MODE_HOST);
  }
  double read(const void* pointer, cudaDataType type) const {
    return scalar(pointer, type).load(stream).elements[0];
  }
};

namespace vgpu::blas {
namespace {

template <class T> constexpr cudaDataType kTypeOf = CUDA_R_16F;
template <> constexpr cudaDataType kTypeOf<float> = CUDA_R_32F;
template <> constexpr cudaDataType kTypeOf<double> = CUDA_R_64F;

template <class Body> cublasStatus_t withHandle(cublasHandle_t handle, const Body& body) {
  return enter([&] { body(given(handle, CUBLAS_STATUS_NOT_INITIALIZED)); });
}

/// The type of alpha and beta.
cudaDataType scaleTypeOf(cublasComputeType_t compute) {
  switch (compute) {
  case CUBLAS_COMPUTE_16F:
  case CUBLAS_COMPUTE_16F_PEDANTIC:
    return CUDA_R_16F;
  case CUBLAS_COMPUTE_64F:
  case CUBLAS_COMPUTE_64F_PEDANTIC:
    return CUDA_R_64F;
  case CUBLAS_COMPUTE_32I:
  case CUBLAS_COMPUTE_32I_PEDANTIC:
    return CUDA_R_32I;
  default:
    return CUDA_R_32F;
  }
}

template <class T>
constexpr cublasComputeType_t kComputeTypeOf = kTypeOf<T> == CUDA_R_16F   ? CUBLAS_COMPUTE_16F
                                               : kTypeOf<T> == CUDA_R_32F ? CUBLAS_COMPUTE_32F
                                                                          : CUBLAS_COMPUTE_64F;

/// One matrix for each product of a batch.
struct Batch {
  const void* data;
  cudaDataType type;
  int leading;
  long long stride = 0;
  bool listed = false; ///< `data` is an array of pointers, on the device.

  Matrix at(int index, cublasOperation_t operation, int rows, int columns,
            cudaStream_t stream) const {
    Matrix matrix = Matrix::operand(data, type, operation, rows, columns, leading);
    if (!listed)
      return matrix.advancedBy(index * stride);
    checkCuda(cudaMemcpyAsync(static_cast<void*>(&matrix.data),
                              static_cast<const std::byte*>(data) + index * sizeof data,
                              sizeof data, cudaMemcpyDefault, stream));
    checkCuda(cudaStreamSynchronize(stream));
    return matrix;
  }
};

struct Shape {
  cublasOperation_t operationOnA, operationOnB;
  int m, n, k, count = 1;
};

cublasStatus_t gemm(cublasHandle_t handle, Shape shape, const void* alpha, Batch a, Batch b,
                    const void* beta, Batch c, cublasComputeType_t compute) {
  return withHandle(handle, [&](const cublasContext& context) {
    require(shape.count >= 0);
    cudaStream_t stream = context.stream;
    const cudaDataType scale = scaleTypeOf(compute);
    for (int index = 0; index < shape.count; ++index) {
      const Matrix result = c.at(index, CUBLAS_OP_N, shape.m, shape.n, stream);
      result.store(multiplyAdd(context.read(alpha, scale),
                               a.at(index, shape.operationOnA, shape.m, shape.k, stream),
                               b.at(index, shape.operationOnB, shape.k, shape.n, stream),
                               context.read(beta, scale), result, stream),
                   stream);
    }
  });
}

template <class T>
cublasStatus_t gemv(cublasHandle_t handle, cublasOperation_t operation, int m, int n,
                    const T* alpha, const T* a, int lda, const T* x, int incx, const T* beta, T* y,
                    int incy) {
  return withHandle(handle, [&](const cublasContext& context) {
    if (operation != CUBLAS_OP_N)
      std::swap(m, n);
    const Matrix matrix = Matrix::operand(a, kTypeOf<T>, operation, m, n, lda);
    const Matrix result = Matrix::vector(y, kTypeOf<T>, n == 0 ? 0 : m, incy);
    if (result.columns != 0)
      result.store(multiplyAdd(context.read(alpha, kTypeOf<T>), matrix,
                               Matrix::vector(x, kTypeOf<T>, n, incx),
                               context.read(beta, kTypeOf<T>), result, context.stream),
                   context.stream);
  });
}

/// Routines on vectors take a negative length as none.
template <class T> Matrix vectorOf(const T* data, int count, int step) {
  return Matrix::vector(data, kTypeOf<T>, std::max(count, 0), step);
}

/// y = alpha * x, plus the old y if it accumulates.
void scaleInto(const cublasContext& context, double alpha, const Matrix& x, const Matrix& y,
               bool accumulates) {
  Values values = x.load(context.stream);
  const Values old = accumulates ? y.load(context.stream) : Values{};
  for (size_t index = 0; index < values.elements.size(); ++index)
    values.elements[index] = accumulates
                                 ? std::fma(alpha, values.elements[index], old.elements[index])
                                 : alpha * values.elements[index];
  y.store(values, context.stream);
}

double dot(const Matrix& x, const Matrix& y, cudaStream_t stream) {
  Matrix row = x;
  row.transposed = false;
  return multiplyAdd(1, row, y, 0, {}, stream).elements[0];
}

template <class T> void give(const cublasContext& context, T* result, double value) {
  context.scalar(result, kTypeOf<T>).store({1, 1, {value}}, context.stream);
}

cublasStatus_t copyMatrix(int rows, int columns, int elementBytes, const void* from,
                          int fromLeading, void* to, int toLeading, cudaMemcpyKind kind) {
  return enter([&] {
    require(rows >= 0 && columns >= 0 && elementBytes > 0 && fromLeading > 0 && toLeading > 0);
    const size_t bytes = elementBytes;
    require(cudaMemcpy2D(to, toLeading * bytes, from, fromLeading * bytes, rows * bytes, columns,
                         kind) == cudaSuccess,
            CUBLAS_STATUS_MAPPING_ERROR);
  });
}

} // namespace
} // namespace vgpu::blas

using namespace vgpu::blas;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  return enter([&] {
    require(handle != nullptr);
    *handle = new cublasContext;
  });
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  return withHandle(handle, [](cublasContext& context) { delete &context; });
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int* version) {
  return enter([&] { given(version) = CUBLAS_VERSION; });
}

/// The arithmetic needs no memory on the device.
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void*, size_t) {
  return withHandle(handle, [](cublasContext&) {});
}

#define VGPU_SETTING(Name, Type, member)                                                           \
  cublasStatus_t cublasSet##Name(cublasHandle_t handle, Type value) {                              \
    return withHandle(handle, [&](cublasContext& context) { context.member = value; });            \
  }                                                                                                \
  cublasStatus_t cublasGet##Name(cublasHandle_t handle, Type* value) {                             \
    return withHandle(handle, [&](cublasContext& context) { given(value) = context.member; });     \
  }

VGPU_SETTING(Stream_v2, cudaStream_t, stream)
VGPU_SETTING(PointerMode_v2, cublasPointerMode_t, pointerMode)
VGPU_SETTING(MathMode, cublasMath_t, mathMode)

const char* cublasGetStatusName(cublasStatus_t status) { return nameOf(status); }
const char* cublasGetStatusString(cublasStatus_t status) { return nameOf(status); }

cublasStatus_t cublasSetMatrix(int rows, int columns, int bytes, const void* a, int lda, void* b,
                               int ldb) {
  return copyMatrix(rows, columns, bytes, a, lda, b, ldb, cudaMemcpyHostToDevice);
}

cublasStatus_t cublasGetMatrix(int rows, int columns, int bytes, const void* a, int lda, void* b,
                               int ldb) {
  return copyMatrix(rows, columns, bytes, a, lda, b, ldb, cudaMemcpyDeviceToHost);
}

cublasStatus_t cublasSetVector(int count, int bytes, const void* x, int incx, void* y, int incy) {
  return cublasSetMatrix(1, count, bytes, x, incx, y, incy);
}

cublasStatus_t cublasGetVector(int count, int bytes, const void* x, int incx, void* y, int incy) {
  return cublasGetMatrix(1, count, bytes, x, incx, y, incy);
}

#define VGPU_GEMM_SHAPE                                                                            \
  cublasHandle_t handle, cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k

cublasStatus_t cublasGemmEx(VGPU_GEMM_SHAPE, const void* alpha, const void* a, cudaDataType aType,
                            int lda, const void* b, cudaDataType bType, int ldb, const void* beta,
                            void* c, cudaDataType cType, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t) {
  return gemm(handle, {opA, opB, m, n, k}, alpha, {a, aType, lda}, {b, bType, ldb}, beta,
              {c, cType, ldc}, compute);
}

cublasStatus_t cublasSgemmEx(VGPU_GEMM_SHAPE, const float* alpha, const void* a, cudaDataType aType,
                             int lda, const void* b, cudaDataType bType, int ldb, const float* beta,
                             void* c, cudaDataType cType, int ldc) {
  return gemm(handle, {opA, opB, m, n, k}, alpha, {a, aType, lda}, {b, bType, ldb}, beta,
              {c, cType, ldc}, CUBLAS_COMPUTE_32F);
}

cublasStatus_t cublasGemmStridedBatchedEx(VGPU_GEMM_SHAPE, const void* alpha, const void* a,
                                          cudaDataType aType, int lda, long long aStride,
                                          const void* b, cudaDataType bType, int ldb,
                                          long long bStride, const void* beta, void* c,
                                          cudaDataType cType, int ldc, long long cStride, int count,
                                          cublasComputeType_t compute, cublasGemmAlgo_t) {
  return gemm(handle, {opA, opB, m, n, k, count}, alpha, {a, aType, lda, aStride},
              {b, bType, ldb, bStride}, beta, {c, cType, ldc, cStride}, compute);
}

cublasStatus_t cublasGemmBatchedEx(VGPU_GEMM_SHAPE, const void* alpha, const void* const a[],
                                   cudaDataType aType, int lda, const void* const b[],
                                   cudaDataType bType, int ldb, const void* beta, void* const c[],
                                   cudaDataType cType, int ldc, int count,
                                   cublasComputeType_t compute, cublasGemmAlgo_t) {
  const auto listed = [](const void* const* list, cudaDataType type, int leading) {
    return Batch{static_cast<const void*>(list), type, leading, 0, true};
  };
  return gemm(handle, {opA, opB, m, n, k, count}, alpha, listed(a, aType, lda),
              listed(b, bType, ldb), beta, listed(c, cType, ldc), compute);
}

#define VGPU_GEMM_ROUTINES(T, plain, strided, batched)                                             \
  cublasStatus_t plain(VGPU_GEMM_SHAPE, const T* alpha, const T* a, int lda, const T* b, int ldb,  \
                       const T* beta, T* c, int ldc) {                                             \
    return strided(handle, opA, opB, m, n, k, alpha, a, lda, 0, b, ldb, 0, beta, c, ldc, 0, 1);    \
  }                                                                                                \
  cublasStatus_t strided(VGPU_GEMM_SHAPE, const T* alpha, const T* a, int lda, long long aStride,  \
                         const T* b, int ldb, long long bStride, const T* beta, T* c, int ldc,     \
                         long long cStride, int count) {                                           \
    return cublasGemmStridedBatchedEx(handle, opA, opB, m, n, k, alpha, a, kTypeOf<T>, lda,        \
                                      aStride, b, kTypeOf<T>, ldb, bStride, beta, c, kTypeOf<T>,   \
                                      ldc, cStride, count, kComputeTypeOf<T>,                      \
                                      CUBLAS_GEMM_DEFAULT);                                        \
  }                                                                                                \
  cublasStatus_t batched(VGPU_GEMM_SHAPE, const T* alpha, const T* const a[], int lda,             \
                         const T* const b[], int ldb, const T* beta, T* const c[], int ldc,        \
                         int count) {                                                              \
    return cublasGemmBatchedEx(handle, opA, opB, m, n, k, alpha,                                   \
                               reinterpret_cast<const void* const*>(a), kTypeOf<T>, lda,           \
                               reinterpret_cast<const void* const*>(b), kTypeOf<T>, ldb, beta,     \
                               reinterpret_cast<void* const*>(c), kTypeOf<T>, ldc, count,          \
                               kComputeTypeOf<T>, CUBLAS_GEMM_DEFAULT);                            \
  }

VGPU_GEMM_ROUTINES(__half, cublasHgemm, cublasHgemmStridedBatched, cublasHgemmBatched)
VGPU_GEMM_ROUTINES(float, cublasSgemm_v2, cublasSgemmStridedBatched, cublasSgemmBatched)
VGPU_GEMM_ROUTINES(double, cublasDgemm_v2, cublasDgemmStridedBatched, cublasDgemmBatched)

#define VGPU_VECTOR_ROUTINES(T, Letter)                                                            \
  cublasStatus_t cublas##Letter##gemv_v2(cublasHandle_t handle, cublasOperation_t operation,       \
                                         int m, int n, const T* alpha, const T* a, int lda,        \
                                         const T* x, int incx, const T* beta, T* y, int incy) {    \
    return gemv(handle, operation, m, n, alpha, a, lda, x, incx, beta, y, incy);                   \
  }                                                                                                \
  cublasStatus_t cublas##Letter##axpy_v2(cublasHandle_t handle, int n, const T* alpha, const T* x, \
                                         int incx, T* y, int incy) {                               \
    return withHandle(handle, [&](const cublasContext& context) {                                  \
      scaleInto(context, context.read(alpha, kTypeOf<T>), vectorOf(x, n, incx),                    \
                vectorOf(y, n, incy), true);                                                       \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##Letter##scal_v2(cublasHandle_t handle, int n, const T* alpha, T* x,       \
                                         int incx) {                                               \
    return withHandle(handle, [&](const cublasContext& context) {                                  \
      if (incx > 0)                                                                                \
        scaleInto(context, context.read(alpha, kTypeOf<T>), vectorOf(x, n, incx),                  \
                  vectorOf(x, n, incx), false);                                                    \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##Letter##copy_v2(cublasHandle_t handle, int n, const T* x, int incx, T* y, \
                                         int incy) {                                               \
    return withHandle(handle, [&](const cublasContext& context) {                                  \
      scaleInto(context, 1, vectorOf(x, n, incx), vectorOf(y, n, incy), false);                    \
    });                                                                                            \
  }                                                                                                \
  cublasStatus_t cublas##Letter##dot_v2(cublasHandle_t handle, int n, const T* x, int incx,        \
                                        const T* y, int incy, T* result) {                         \
    return withHandle(handle, [&](const cublasContext& context) {                                  \
      give(context, result, dot(vectorOf(x, n, incx), vectorOf(y, n, incy), context.stream));      \
    });                                                                                            \
  }

VGPU_VECTOR_ROUTINES(float, S)
VGPU_VECTOR_ROUTINES(double, D)

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-macro-parentheses)
