// Makes mixed CUDA calls for a while, and fails if the process keeps growing.
//
//     vgpu run benchmarks/soak.cu -O2 -rdc=true -lcuda -- SECONDS [ACTIVITY]
#include "timing.h"

#include <cuda.h>

#include <dirent.h>
#include <fcntl.h>
#include <malloc.h>

#include <cstdio>
#include <cstdlib>
#include <iterator>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

using Random = std::mt19937;

uint64_t calls = 0;
FILE* results = nullptr; // What kernels and refusals print is thrown away.

void require(bool condition, int line) {
  if (condition)
    return;
  fprintf(results, "soak.cu:%d: unexpected result\n", line);
  exit(2);
}

#define CALL(call) (++calls, require(static_cast<int>(call) == 0, __LINE__))
#define REFUSED(call) (++calls, require(static_cast<int>(call) != 0, __LINE__), cudaGetLastError())

__global__ void count(int* total) { atomicAdd(total, 1); }
__global__ void greet(int number) { printf("%d %s\n", number, "text"); }
__global__ void nest(int* total) { count<<<2, 32>>>(total); }
__global__ void overrun(int* total) { total[1 << 20] = 1; }

__global__ void useHeap(int* total) {
  void* block = malloc(16 + threadIdx.x);
  atomicAdd(total, block != nullptr);
  free(block);
}

__global__ void fetch(cudaTextureObject_t texture, cudaSurfaceObject_t surface, int* total) {
  surf2Dwrite(1, surface, 4 * threadIdx.x, 0);
  atomicAdd(total, 1 + tex2D<int>(texture, threadIdx.x, 1));
}

/// A device integer that must end at the given value.
struct Total {
  int* address = nullptr;
  int expected;

  explicit Total(int expected) : expected(expected) {
    CALL(cudaMalloc(&address, sizeof(int)));
    CALL(cudaMemset(address, 0, sizeof(int)));
  }
  ~Total() {
    int found = 0;
    CALL(cudaMemcpy(&found, address, sizeof found, cudaMemcpyDeviceToHost));
    require(found == expected, __LINE__);
    CALL(cudaFree(address));
  }
};

struct Stream {
  cudaStream_t handle = nullptr;

  Stream() { CALL(cudaStreamCreate(&handle)); }
  ~Stream() { CALL(cudaStreamDestroy(handle)); }
  operator cudaStream_t() const { return handle; }
};

size_t someSize(Random& random) { return 1 + random() % (size_t{2} << random() % 22); }

void allocations(Random& random) {
  const size_t size = someSize(random);
  std::vector<char> host(size);
  void *device, *pinned, *managed;
  CALL(cudaMalloc(&device, size));
  CALL(cudaMallocHost(&pinned, size));
  CALL(cudaMallocManaged(&managed, size));
  CALL(cudaHostRegister(host.data(), size, 0));
  CALL(cudaMemAdvise(managed, size, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeDevice}));
  CALL(cudaMemcpyAsync(device, host.data(), size, cudaMemcpyDefault));
  CALL(cudaMemcpyAsync(managed, device, size, cudaMemcpyDefault));
  CALL(cudaMemcpy(pinned, managed, size, cudaMemcpyDefault));
  CALL(cudaHostUnregister(host.data()));
  CALL(cudaFree(managed));
  CALL(cudaFreeHost(pinned));
  CALL(cudaFree(device));
}

void pools(Random& random) {
  const Stream stream;
  const cudaMemPoolProps properties{cudaMemAllocationTypePinned, {}, {cudaMemLocationTypeDevice}};
  cudaMemPool_t pool;
  void *first, *second;
  CALL(cudaMemPoolCreate(&pool, &properties));
  CALL(cudaMallocFromPoolAsync(&first, someSize(random), pool, stream));
  CALL(cudaMallocAsync(&second, someSize(random), stream));
  CALL(cudaMemsetAsync(second, 1, 1, stream));
  CALL(cudaFreeAsync(first, stream));
  CALL(cudaFreeAsync(second, stream));
  CALL(cudaMemPoolDestroy(pool));
}

void mappings(Random& random) {
  const size_t size = (1 + random() % 4) << 21;
  const CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE}};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr address;
  CUmemGenericAllocationHandle memory;
  CALL(cuMemAddressReserve(&address, size, 0, 0, 0));
  CALL(cuMemCreate(&memory, size, &properties, 0));
  CALL(cuMemMap(address, size, 0, memory, 0));
  CALL(cuMemRelease(memory));
  CALL(cuMemSetAccess(address, size, &access, 1));
  CALL(cuMemsetD8(address, 1, 4096));
  CALL(cuCtxSynchronize());
  CALL(cuMemUnmap(address, size));
  CALL(cuMemAddressFree(address, size));
}

void exports(Random&) {
  const Total total(0);
  cudaIpcMemHandle_t memory;
  cudaIpcEventHandle_t shared;
  cudaEvent_t event;
  CALL(cudaIpcGetMemHandle(&memory, total.address));
  CALL(cudaEventCreate(&event, cudaEventInterprocess | cudaEventDisableTiming));
  CALL(cudaIpcGetEventHandle(&shared, event));
  CALL(cudaEventRecord(event));
  CALL(cudaEventDestroy(event));
}

void streams(Random& random) {
  const int blocks = 1 + random() % 40, threads = 1 + random() % 1024;
  const Total total(2 * blocks * threads);
  const Stream first, second;
  cudaEvent_t event;
  CALL(cudaEventCreate(&event));
  count<<<blocks, threads, random() % 4096, first>>>(total.address);
  CALL(cudaEventRecord(event, first));
  CALL(cudaStreamWaitEvent(second, event));
  CALL(cudaLaunchHostFunc(second, [](void*) {}, nullptr));
  count<<<blocks, threads, 0, second>>>(total.address);
  CALL(cudaEventDestroy(event));
}

void graphs(Random& random) {
  const Total total(64);
  const Stream stream;
  cudaGraph_t graph, clone;
  cudaGraphExec_t runnable;
  cudaGraphExecUpdateResultInfo update;
  cudaUserObject_t object;
  void* scratch;
  CALL(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  count<<<1, 32, 0, stream>>>(total.address);
  const bool allocates = random() % 2 == 0;
  if (allocates) {
    CALL(cudaMallocAsync(&scratch, someSize(random), stream));
    CALL(cudaFreeAsync(scratch, stream));
  }
  CALL(cudaStreamEndCapture(stream, &graph));
  CALL(cudaUserObjectCreate(&object, malloc(1024), free, 1, cudaUserObjectNoDestructorSync));
  CALL(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  CALL(cudaGraphInstantiate(&runnable, graph));
  CALL(cudaGraphLaunch(runnable, stream));
  if (!allocates) {
    CALL(cudaGraphClone(&clone, graph));
    CALL(cudaGraphExecUpdate(runnable, clone, &update));
    CALL(cudaGraphDestroy(clone));
  }
  CALL(cudaGraphLaunch(runnable, stream));
  CALL(cudaGraphExecDestroy(runnable));
  CALL(cudaGraphDestroy(graph));
}

void textures(Random& random) {
  const Total total(32);
  const cudaChannelFormatDesc format = cudaCreateChannelDesc<int>();
  const std::vector<int> zeros(64);
  const cudaTextureDesc sampling{};
  cudaResourceDesc resource{cudaResourceTypeArray};
  cudaArray_t& array = resource.res.array.array;
  cudaTextureObject_t texture;
  cudaSurfaceObject_t surface;
  CALL(cudaMallocArray(&array, &format, 32 + random() % 99, 2, cudaArraySurfaceLoadStore));
  CALL(cudaMemcpy2DToArray(array, 0, 0, zeros.data(), 128, 128, 2, cudaMemcpyHostToDevice));
  CALL(cudaCreateTextureObject(&texture, &resource, &sampling, nullptr));
  CALL(cudaCreateSurfaceObject(&surface, &resource));
  fetch<<<1, 32>>>(texture, surface, total.address);
  CALL(cudaDeviceSynchronize());
  CALL(cudaDestroyTextureObject(texture));
  CALL(cudaDestroySurfaceObject(surface));
  CALL(cudaFreeArray(array));
}

/// No two texts have the same names or constants, so a table of either would grow.
std::string somePtx(const std::string& name, Random& random) {
  return ".version 8.0\n.target sm_90\n.address_size 64\n.global .b8 " + name + "_data[" +
         std::to_string(1 + random() % 9999) + "];\n.visible .entry " + name +
         "(.param .u64 total) {\n.reg .b64 a; .reg .b32 b;\nld.param.u64 a, [total];\n"
         "mov.u32 b, %tid.x; mul.lo.u32 b, b, " +
         std::to_string(random()) + ";\nand.b32 b, b, 0;\nadd.u32 b, b, 1;\n" +
         "red.global.add.u32 [a], b;\n}\n";
}

void launchAndWait(CUfunction function) {
  Total total(64);
  void* arguments[] = {&total.address};
  CALL(cuLaunchKernel(function, 2, 1, 1, 32, 1, 1, 0, nullptr, arguments, nullptr));
}

void modules(Random& random) {
  const std::string name = "kernel" + std::to_string(random());
  std::string text = somePtx(name, random);
  CUlinkState link;
  CUmodule module;
  CUlibrary library;
  CUkernel kernel;
  CUfunction function;
  void* linked;
  size_t size;
  CALL(cuLinkCreate(0, nullptr, nullptr, &link));
  CALL(cuLinkAddData(link, CU_JIT_INPUT_PTX, text.data(), text.size(), "", 0, nullptr, nullptr));
  CALL(cuLinkComplete(link, &linked, &size));
  CALL(cuModuleLoadData(&module, linked));
  CALL(cuLinkDestroy(link));
  CALL(cuModuleGetFunction(&function, module, name.c_str()));
  launchAndWait(function);
  CALL(cuModuleUnload(module));
  CALL(cuLibraryLoadData(&library, text.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  CALL(cuLibraryGetKernel(&kernel, library, name.c_str()));
  CALL(cuKernelGetFunction(&function, kernel));
  launchAndWait(function);
  CALL(cuLibraryUnload(library));
}

void deviceRuntime(Random& random) {
  const Total total(96);
  greet<<<1, 4>>>(random());
  useHeap<<<1, 32>>>(total.address);
  nest<<<1, 1>>>(total.address);
}

void mistakes(Random& random) {
  std::string text = somePtx("kernel", random);
  text.insert(text.size() - 2 - random() % 99, " ?" + std::to_string(random()));
  CUmodule module;
  REFUSED(cuModuleLoadData(&module, text.data()));
  REFUSED(cudaFree(&module));
  REFUSED(cudaMemcpy(nullptr, &module, someSize(random), cudaMemcpyHostToDevice));
  count<<<1, 1025 + random() % 99999>>>(nullptr);
  REFUSED(cudaGetLastError());
}

void hostThreads(Random& random) {
  std::thread([&] {
    const Total total(32);
    count<<<1, 32, 0, cudaStreamPerThread>>>(total.address);
    streams(random);
  }).join();
}

/// What a context still owns must go with it, also after a fault. The main context is never reset,
/// since that would hide what it had leaked.
void contexts(Random& random) {
  CUcontext context;
  cudaStream_t stream;
  cudaEvent_t event;
  int* total;
  CALL(cuCtxCreate(&context, nullptr, 0, 0));
  CALL(cudaStreamCreate(&stream));
  CALL(cudaEventCreate(&event));
  CALL(cudaMalloc(&total, 4 + someSize(random) % 4096));
  (random() % 2 == 0 ? count : overrun)<<<4, 32, 0, stream>>>(total);
  cudaDeviceSynchronize();
  CALL(cuCtxDestroy(context));
  cudaGetLastError();
}

struct Activity {
  std::string name;
  void (*run)(Random&);
};

int entriesOf(const char* folder) {
  int entries = 0;
  DIR* listing = opendir(folder);
  while (const dirent* entry = readdir(listing))
    entries += entry->d_name[0] != '.';
  closedir(listing);
  return entries;
}

struct Footprint {
  double heap, resident; ///< In MB.
  int mappings, files, threads;
};

Footprint measure() {
  CALL(cudaDeviceSynchronize());
  malloc_trim(0);
  const struct mallinfo heap = mallinfo();
  std::ifstream maps("/proc/self/maps");
  return {(heap.uordblks + heap.hblkhd) / 1e6, residentMegabytes(),
          static_cast<int>(std::count(std::istreambuf_iterator<char>(maps), {}, '\n')),
          entriesOf("/proc/self/fd"), entriesOf("/proc/self/task")};
}

} // namespace

int main(int argumentCount, char** arguments) {
  std::vector<Activity> activities{
      {"allocations", allocations}, {"pools", pools},         {"mappings", mappings},
      {"exports", exports},         {"streams", streams},     {"graphs", graphs},
      {"textures", textures},       {"modules", modules},     {"device", deviceRuntime},
      {"mistakes", mistakes},       {"threads", hostThreads}, {"contexts", contexts}};
  if (argumentCount > 2)
    activities.erase(
        std::remove_if(activities.begin(), activities.end(),
                       [&](const Activity& each) { return each.name != arguments[2]; }),
        activities.end());
  if (argumentCount < 2 || activities.empty()) {
    fputs("usage: soak SECONDS [ACTIVITY]\n", stderr);
    return 2;
  }
  results = fdopen(dup(STDOUT_FILENO), "w");
  setlinebuf(results);
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO})
    dup2(open("/dev/null", O_WRONLY), descriptor);

  constexpr int kRounds = 12;
  Random random(1);
  std::vector<Footprint> rounds;
  CALL(cudaFree(nullptr));
  fputs("      calls  heap MB  resident MB  mappings  files  threads\n", results);
  while (rounds.size() < kRounds) {
    for (double left = atof(arguments[1]) / kRounds; left > 0;)
      left -= seconds([&] { activities[random() % activities.size()].run(random); });
    const Footprint& now = rounds.emplace_back(measure());
    fprintf(results, "%11lu %8.2f %12.1f %9d %6d %8d\n", calls, now.heap, now.resident,
            now.mappings, now.files, now.threads);
  }

  // Caches fill and empty, so the last third's lowest is held against the highest of the first.
  const auto grew = [&](auto field, double allowed) {
    const auto less = [&](const Footprint& a, const Footprint& b) { return a.*field < b.*field; };
    const auto early = std::max_element(rounds.begin(), rounds.begin() + kRounds / 3, less);
    const auto late = std::min_element(rounds.end() - kRounds / 3, rounds.end(), less);
    return *late.*field > *early.*field + allowed;
  };
  const bool leaks = grew(&Footprint::heap, 0.1) || grew(&Footprint::resident, 4) ||
                     grew(&Footprint::mappings, 16) || grew(&Footprint::files, 0) ||
                     grew(&Footprint::threads, 4);
  fputs(leaks ? "the process grew\n" : "no growth\n", results);
  return leaks;
}
