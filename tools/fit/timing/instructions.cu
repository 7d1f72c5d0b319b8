// The rate of each kind of instruction with a full SM, and its latency with one warp.
#include "bench.cuh"

template <class Op, int kChains> __global__ void chains(typename Op::T* out, int trips, int seed) {
  using T = typename Op::T;
  T values[kChains];
  for (int i = 0; i < kChains; ++i)
    values[i] = T(threadIdx.x + i + seed);
  const T other = T(seed + (threadIdx.x >> 10));
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip)
#pragma unroll
    for (int i = 0; i < 32; ++i)
      Op::step(values[i % kChains], other);
  for (T value : values)
    if (value == T(-seed))
      *out = value;
}

template <class Op> void measure(const std::string& name) {
  static auto* out = zeroed<typename Op::T>(8);
  const auto full = [](int trips) { chains<Op, 4><<<kSms * 4, 256>>>(out, trips, 1); };
  const auto alone = [](int trips) { chains<Op, 1><<<1, 32>>>(out, trips, 1); };
  report("rate/" + name, cyclesPerTrip(full) / (32 * 32), "SM cycles a warp");
  report("latency/" + name, cyclesPerTrip(alone) / 32, "cycles");
}

#define OP(Name, Type, kind, text)                                                                 \
  struct Name {                                                                                    \
    using T = Type;                                                                                \
    __device__ static void step(T& a, T b) { asm volatile(text : "+" kind(a) : kind(b)); }         \
  }

OP(Fma, float, "f", "fma.rn.f32 %0, %0, %1, %1;");
OP(Fma64, double, "d", "fma.rn.f64 %0, %0, %1, %1;");
OP(Fma16, int, "r", "fma.rn.f16x2 %0, %0, %1, %1;");
OP(Mad, int, "r", "mad.lo.s32 %0, %0, %0, %1;");
OP(Mul64, long long, "l", "mad.lo.s64 %0, %0, %0, %1;");
OP(Shift, int, "r", "shf.l.wrap.b32 %0, %0, %0, %1;");
OP(Popc, int, "r", "popc.b32 %0, %0;");
OP(Convert, int, "r", "cvt.rzi.s32.f32 %0, %0;");
OP(Rsqrt, float, "f", "rsqrt.approx.ftz.f32 %0, %0;");
OP(Sqrt, float, "f", "sqrt.rn.f32 %0, %0;");
OP(Rcp, float, "f", "rcp.rn.f32 %0, %0;");
OP(Div, float, "f", "div.rn.f32 %0, %1, %0;");
OP(Sqrt64, double, "d", "sqrt.rn.f64 %0, %0;");
OP(Div64, double, "d", "div.rn.f64 %0, %1, %0;");
OP(DivInt, int, "r", "{ .reg .b32 t; or.b32 t, %0, 1; div.s32 %0, %1, t; }");
OP(DivLong, long long, "l", "{ .reg .b64 t; or.b64 t, %0, 0x100000000; rem.s64 %0, %1, t; }");
OP(Shuffle, int, "r", "shfl.sync.bfly.b32 %0, %0, %1, 31, -1;");
OP(Redux, int, "r", "redux.sync.add.s32 %0, %0, -1;");
OP(Barrier, int, "r", "bar.sync 0;");

__global__ void multiplyTiles(float* out, int trips, unsigned a) {
  float c[4][4] = {};
  for (int trip = 0; trip < trips; ++trip)
#pragma unroll
    for (auto& d : c)
      asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                   "{%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
                   : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                   : "r"(a));
  *out = c[0][0] + c[1][1] + c[2][2] + c[3][3];
}

/// A loop with one instruction in its body shows what a branch costs.
__global__ void loop(float* out, int trips) {
  float value = trips;
#pragma unroll 1
  for (int trip = 0; trip < trips; ++trip)
    value *= value;
  *out = value;
}

int main() {
  float* out = zeroed<float>(4);
  for (int i = 0; i < 300; ++i) // Brings the clock up.
    chains<Fma, 4><<<kSms * 4, 256>>>(out, 4096, 1);
  measure<Fma>("fma.f32");
  measure<Fma64>("fma.f64");
  measure<Fma16>("fma.f16x2");
  measure<Mad>("mad.s32");
  measure<Mul64>("mad.s64");
  measure<Shift>("shf");
  measure<Popc>("popc");
  measure<Convert>("cvt.s32.f32");
  measure<Rsqrt>("rsqrt.approx");
  measure<Sqrt>("sqrt.rn.f32");
  measure<Rcp>("rcp.rn.f32");
  measure<Div>("div.rn.f32");
  measure<Sqrt64>("sqrt.rn.f64");
  measure<Div64>("div.rn.f64");
  measure<DivInt>("div.s32");
  measure<DivLong>("rem.s64");
  measure<Shuffle>("shfl");
  measure<Redux>("redux");
  measure<Barrier>("bar");
  for (int threads : {256, 1024})
    report(named("latency/bar", threads),
           cyclesPerTrip([&](int n) { chains<Barrier, 1><<<1, threads>>>((int*)out, n, 1); }) / 32,
           "cycles");
  report("rate/mma.m16n8k16",
         cyclesPerTrip([&](int n) { multiplyTiles<<<kSms * 4, 256>>>(out, n, 0); }, 1024) / 128,
         "SM cycles a warp");
  report("latency/loop", cyclesPerTrip([&](int n) { loop<<<1, 32>>>(out, n); }, 4096), "cycles");
}
