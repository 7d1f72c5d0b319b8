// libcublasLt: the descriptors, and cublasLtMatmul.

#include "clients/cublas/matrix.h"

#include <cublasLt.h>

#include <cmath>
#include <cstring>
#include <map>
#include <numbers>

struct cublasLtContext {};

namespace vgpu::blas {
namespace {

/// The attributes that we honour, with their values. Setting any other is refused, since it could
/// change the result.
class Descriptor {
public:
  template <class T> Descriptor& with(int attribute, T value) {
    Value& slot = values_[attribute] = {sizeof value};
    std::memcpy(&slot.bits, static_cast<const void*>(&value), sizeof value);
    return *this;
  }

  template <class T> T get(int attribute) const {
    T value;
    std::memcpy(static_cast<void*>(&value), &values_.at(attribute).bits, sizeof value);
    return value;
  }

  void write(int attribute, const void* bytes, size_t size) {
    Value& value = find(attribute);
    require(bytes != nullptr && size == value.size);
    std::memcpy(&value.bits, bytes, size);
  }

  void read(int attribute, void* bytes, size_t size, size_t* written) {
    const Value& value = find(attribute);
    require(size == 0 ? written != nullptr : bytes != nullptr && size == value.size);
    if (size != 0)
      std::memcpy(bytes, &value.bits, size);
    if (written)
      *written = value.size;
  }

private:
  struct Value {
    size_t size = 0;
    uint64_t bits = 0;
  };

  Value& find(int attribute) {
    if (!values_.contains(attribute))
      refuse("the descriptor attribute", attribute);
    return values_[attribute];
  }

  std::map<int, Value> values_;
};

Descriptor& descriptorOf(void* handle) { return given(static_cast<Descriptor*>(handle)); }

template <class Handle> cublasStatus_t create(Handle* handle, const auto& describe) {
  return enter([&] {
    require(handle != nullptr);
    *handle = reinterpret_cast<Handle>(new Descriptor(describe()));
  });
}

Descriptor describeProduct(cublasComputeType_t compute, cudaDataType scale) {
  Descriptor product;
  product.with(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, compute)
      .with(CUBLASLT_MATMUL_DESC_SCALE_TYPE, scale)
      .with(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_HOST)
      .with(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_N)
      .with(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_N)
      .with(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_DEFAULT)
      .with(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE, int32_t{-1})
      .with(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE, int64_t{0})
      .with(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET, int32_t{0})
      .with(CUBLASLT_MATMUL_DESC_FAST_ACCUM, int8_t{0});
  for (const int pointer : {CUBLASLT_MATMUL_DESC_BIAS_POINTER, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
                            CUBLASLT_MATMUL_DESC_B_SCALE_POINTER})
    product.with<const void*>(pointer, nullptr);
  return product;
}

Matrix matrixOf(const Descriptor& layout, const void* data, cublasOperation_t operation,
                int index) {
  const auto order = layout.get<cublasLtOrder_t>(CUBLASLT_MATRIX_LAYOUT_ORDER);
  if (order != CUBLASLT_ORDER_COL && order != CUBLASLT_ORDER_ROW)
    refuse("the matrix order", order);
  // A row-major matrix is stored as its transpose would be.
  Matrix matrix = Matrix::operand(data, layout.get<cudaDataType>(CUBLASLT_MATRIX_LAYOUT_TYPE),
                                  order == CUBLASLT_ORDER_ROW ? CUBLAS_OP_T : CUBLAS_OP_N,
                                  layout.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_ROWS),
                                  layout.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_COLS),
                                  layout.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_LD));
  matrix.transposed ^= operation != CUBLAS_OP_N;
  return matrix.advancedBy(index *
                           layout.get<int64_t>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET));
}

void addBias(const Descriptor& product, const Matrix& d, int index, Values& values,
             cudaStream_t stream) {
  const auto named = product.get<int32_t>(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE);
  const Values bias =
      Matrix::vector(product.get<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER),
                     named < 0 ? d.type : static_cast<cudaDataType>(named), values.rows, 1)
          .advancedBy(index * product.get<int64_t>(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE))
          .load(stream);
  for (size_t at = 0; at < values.elements.size(); ++at)
    values.elements[at] += bias.elements[at % values.rows];
}

/// The approximation that cuBLASLt documents.
double gelu(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

void applyEpilogue(const Descriptor& product, const Matrix& d, int index, Values& values,
                   cudaStream_t stream) {
  const auto epilogue = product.get<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE);
  const uint32_t activation = epilogue & ~uint32_t{CUBLASLT_EPILOGUE_BIAS};
  if (activation > CUBLASLT_EPILOGUE_RELU && activation != CUBLASLT_EPILOGUE_GELU)
    refuse("the epilogue", epilogue);
  if (activation != epilogue)
    addBias(product, d, index, values, stream);
  for (double& element : values.elements) {
    if (activation == CUBLASLT_EPILOGUE_RELU)
      element = std::max(element, 0.0);
    else if (activation == CUBLASLT_EPILOGUE_GELU)
      element = gelu(element);
  }
}

double readFactor(const Descriptor& product, const void* pointer, cudaStream_t stream) {
  const auto mode = product.get<cublasLtPointerMode_t>(CUBLASLT_MATMUL_DESC_POINTER_MODE);
  if (mode > CUBLASLT_POINTER_MODE_DEVICE)
    refuse("the pointer mode", mode);
  const auto type = product.get<cudaDataType>(CUBLASLT_MATMUL_DESC_SCALE_TYPE);
  return Matrix::scalar(pointer, type, mode == CUBLASLT_POINTER_MODE_HOST).load(stream).elements[0];
}

/// What the scales of 8-bit floating-point inputs multiply the product by.
double readInputScales(const Descriptor& product, cudaStream_t stream) {
  double scale = 1;
  for (const int attribute :
       {CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER})
    if (const void* pointer = product.get<const void*>(attribute))
      scale *= Matrix::scalar(pointer, CUDA_R_32F, false).load(stream).elements[0];
  return scale;
}

} // namespace
} // namespace vgpu::blas

using namespace vgpu::blas;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return enter([&] {
    require(handle != nullptr);
    *handle = new cublasLtContext;
  });
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return enter([&] { delete &given(handle, CUBLAS_STATUS_NOT_INITIALIZED); });
}

size_t cublasLtGetVersion() { return CUBLAS_VERSION; }
const char* cublasLtGetStatusName(cublasStatus_t status) { return nameOf(status); }
const char* cublasLtGetStatusString(cublasStatus_t status) { return nameOf(status); }

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* product, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return create(product, [&] { return describeProduct(compute, scale); });
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  return create(layout, [&] {
    return Descriptor()
        .with(CUBLASLT_MATRIX_LAYOUT_TYPE, type)
        .with(CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_COL)
        .with(CUBLASLT_MATRIX_LAYOUT_ROWS, rows)
        .with(CUBLASLT_MATRIX_LAYOUT_COLS, columns)
        .with(CUBLASLT_MATRIX_LAYOUT_LD, leading)
        .with(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t{1})
        .with(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{0});
  });
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference, [] {
    Descriptor limits;
    for (const int alignment :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES})
      limits.with(alignment, uint32_t{256});
    return limits.with(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{0})
        .with(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_MASK);
  });
}

#define VGPU_DESCRIPTOR(Name, Attribute)                                                           \
  cublasStatus_t Name##Destroy(Name##_t handle) {                                                  \
    return enter([&] { delete reinterpret_cast<Descriptor*>(handle); });                           \
  }                                                                                                \
  cublasStatus_t Name##SetAttribute(Name##_t handle, Attribute attribute, const void* bytes,       \
                                    size_t size) {                                                 \
    return enter([&] { descriptorOf(handle).write(attribute, bytes, size); });                     \
  }                                                                                                \
  cublasStatus_t Name##GetAttribute(Name##_t handle, Attribute attribute, void* bytes,             \
                                    size_t size, size_t* written) {                                \
    return enter([&] { descriptorOf(handle).read(attribute, bytes, size, written); });             \
  }

VGPU_DESCRIPTOR(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t)
VGPU_DESCRIPTOR(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t)
VGPU_DESCRIPTOR(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t)

/// There is one algorithm, and it needs no workspace.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int* count) {
  return enter([&] {
    require(wanted > 0);
    given(results) = {.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
    given(count) = 1;
  });
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                              const void* alpha, const void* a, cublasLtMatrixLayout_t aLayout,
                              const void* b, cublasLtMatrixLayout_t bLayout, const void* beta,
                              const void* c, cublasLtMatrixLayout_t cLayout, void* d,
                              cublasLtMatrixLayout_t dLayout, const cublasLtMatmulAlgo_t*, void*,
                              size_t, cudaStream_t stream) {
  return enter([&] {
    require(handle != nullptr, CUBLAS_STATUS_NOT_INITIALIZED);
    const Descriptor& product = descriptorOf(description);
    const auto operationOnA = product.get<cublasOperation_t>(CUBLASLT_MATMUL_DESC_TRANSA);
    const auto operationOnB = product.get<cublasOperation_t>(CUBLASLT_MATMUL_DESC_TRANSB);
    const double factor = readFactor(product, alpha, stream) * readInputScales(product, stream);
    const auto count = descriptorOf(dLayout).get<int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
    for (int index = 0; index < count; ++index) {
      const Matrix result = matrixOf(descriptorOf(dLayout), d, CUBLAS_OP_N, index);
      Values values = multiplyAdd(factor, matrixOf(descriptorOf(aLayout), a, operationOnA, index),
                                  matrixOf(descriptorOf(bLayout), b, operationOnB, index),
                                  readFactor(product, beta, stream),
                                  matrixOf(descriptorOf(cLayout), c, CUBLAS_OP_N, index), stream);
      require(values.rows == result.operandRows() && values.columns == result.operandColumns());
      applyEpilogue(product, result, index, values, stream);
      result.store(values, stream);
    }
  });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
