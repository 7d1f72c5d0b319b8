// Runs the `.approx` instructions on a real card, as a library for record.py.
#include <cstdint>
#include <string_view>

namespace {

// Each maps one word to another. An f64 is its high word, and a 16-bit value is the low half.
#define F32(name, instruction)                                                                     \
  __device__ uint32_t name(uint32_t x) {                                                           \
    asm(instruction " %0, %0;" : "+r"(x));                                                         \
    return x;                                                                                      \
  }
#define F64(name, instruction)                                                                     \
  __device__ uint32_t name(uint32_t high) {                                                        \
    uint64_t x = uint64_t{high} << 32;                                                             \
    asm(instruction " %0, %0;" : "+l"(x));                                                         \
    return x >> 32;                                                                                \
  }
#define HALF(name, instruction)                                                                    \
  __device__ uint32_t name(uint32_t word) {                                                        \
    uint16_t x = word;                                                                             \
    asm(instruction " %0, %0;" : "+h"(x));                                                         \
    return x;                                                                                      \
  }

#define FUNCTIONS(f32, f64, half)                                                                  \
  f32(rcp_f32, "rcp.approx.ftz.f32") f32(rsqrt_f32, "rsqrt.approx.ftz.f32")                        \
      f32(sqrt_f32, "sqrt.approx.ftz.f32") f32(ex2_f32, "ex2.approx.ftz.f32")                      \
          f32(lg2_f32, "lg2.approx.ftz.f32") f32(sin_f32, "sin.approx.ftz.f32")                    \
              f32(cos_f32, "cos.approx.ftz.f32") f32(tanh_f32, "tanh.approx.f32")                  \
                  f64(rcp_f64, "rcp.approx.ftz.f64") f64(rsqrt_f64, "rsqrt.approx.ftz.f64")        \
                      half(ex2_f16, "ex2.approx.f16") half(ex2_bf16, "ex2.approx.ftz.bf16")        \
                          half(tanh_f16, "tanh.approx.f16") half(tanh_bf16, "tanh.approx.bf16")

FUNCTIONS(F32, F64, HALF)

using Function = uint32_t (*)(uint32_t);

template <Function Apply> __global__ void inPlace(uint32_t* words, uint32_t count) {
  const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count)
    words[index] = Apply(words[index]);
}

/// Each word names 65,536 inputs by their high half, and becomes a checksum of their results.
template <Function Apply> __global__ void checksum(uint32_t* words, uint32_t count) {
  const uint32_t index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count)
    return;
  const uint32_t first = words[index] << 16;
  uint32_t sum = 0;
  for (uint32_t low = 0; low < 1 << 16; ++low)
    sum += Apply(first + low) * (2 * low + 1);
  words[index] = sum;
}

cudaError_t run(void (*kernel)(uint32_t*, uint32_t), uint32_t* words, uint32_t count) {
  const size_t bytes = count * sizeof(uint32_t);
  uint32_t* onCard = nullptr;
  if (const cudaError_t error = cudaMalloc(&onCard, bytes))
    return error;
  cudaMemcpy(onCard, words, bytes, cudaMemcpyHostToDevice);
  kernel<<<(count + 255) / 256, 256>>>(onCard, count);
  cudaMemcpy(words, onCard, bytes, cudaMemcpyDeviceToHost);
  cudaFree(onCard);
  return cudaGetLastError();
}

} // namespace

/// Replaces each word by the named function's result, or by a checksum. Returns a CUDA error.
extern "C" int sweep(const char* function, bool checksums, uint32_t* words, uint32_t count) {
#define TRY(name, instruction)                                                                     \
  if (std::string_view(function) == #name)                                                         \
    return run(checksums ? checksum<name> : inPlace<name>, words, count);
  FUNCTIONS(TRY, TRY, TRY)
  return cudaErrorInvalidValue;
}
