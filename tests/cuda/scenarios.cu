// Whole programs for test_processes.py. The first argument picks one.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xmmintrin.h>

#include <array>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

__managed__ int number;

__global__ void greet() { printf("kernel\n"); }
__global__ void append(int* to, int digit) { *to = *to * 10 + digit; }

__global__ void calculate(float three, float large, float tiny) {
  const float results[] = {1 / three, -1 / three, sinf(large), tiny / three};
  for (const float result : results)
    printf("%08x\n", __float_as_uint(result));
}

__global__ void spin(volatile int* released) {
  while (!*released) {
  }
}

__global__ void child(int depth) {
  number = number * 10 + depth;
  if (depth == 3)
    return;
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(&number, depth + 5);
  child<<<1, 1>>>(depth + 1);
}

__global__ void useDeviceRuntime(int* values) {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  cudaMemsetAsync(values, 0, sizeof(int), stream);
  append<<<1, 1, 0, stream>>>(values, 4);
  cudaMemcpyAsync(values + 1, values, sizeof(int), cudaMemcpyDeviceToDevice, stream);
  cudaStreamDestroy(stream);
  append<<<1, 2000>>>(values, 5);
  printf("%s\n", cudaGetErrorString(cudaGetLastError()));
  printf("%s\n", cudaGetErrorString(cudaGetLastError()));
}

static void check(cudaError_t status) {
  if (status == cudaSuccess)
    return;
  printf("%s\n", cudaGetErrorName(status));
  exit(1);
}

static int* deviceInts(int count, int first = 0) {
  int* device;
  check(cudaMalloc(&device, count * sizeof(int)));
  check(cudaMemcpy(device, &first, sizeof first, cudaMemcpyHostToDevice));
  return device;
}

static void printFrom(const int* device) {
  int value;
  check(cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost));
  printf("%d\n", value);
}

template <class T> T receiveFrom(int descriptor) {
  T value;
  check(cudaError_t(read(descriptor, &value, sizeof value) != sizeof value));
  return value;
}

struct Pipe {
  int ends[2];

  Pipe() { check(cudaError_t(pipe(ends) != 0)); }
  template <class T> void send(const T& value) {
    check(cudaError_t(write(ends[1], &value, sizeof value) != sizeof value));
  }
  template <class T> T receive() { return receiveFrom<T>(ends[0]); }
};

/// The parent's kernel is still held up when the child queues its own behind the shared event.
static void shareWithChild() {
  Pipe toChild, toParent;
  if (fork() == 0) {
    void* shared;
    cudaEvent_t event;
    check(cudaIpcOpenMemHandle(&shared, toChild.receive<cudaIpcMemHandle_t>(),
                               cudaIpcMemLazyEnablePeerAccess));
    check(cudaIpcOpenEventHandle(&event, toChild.receive<cudaIpcEventHandle_t>()));
    check(cudaStreamWaitEvent(nullptr, event));
    append<<<1, 1>>>(static_cast<int*>(shared), 3);
    toParent.send(true);
    check(cudaIpcCloseMemHandle(shared));
    return;
  }
  int* device = deviceInts(1, 1);
  cudaEvent_t event;
  cudaIpcMemHandle_t memoryHandle;
  cudaIpcEventHandle_t eventHandle;
  check(cudaEventCreate(&event, cudaEventInterprocess | cudaEventDisableTiming));
  check(cudaIpcGetMemHandle(&memoryHandle, device));
  check(cudaIpcGetEventHandle(&eventHandle, event));
  check(cudaLaunchHostFunc(
      nullptr, [](void* pipe) { static_cast<Pipe*>(pipe)->receive<bool>(); }, &toParent));
  append<<<1, 1>>>(device, 2);
  check(cudaEventRecord(event));
  toChild.send(memoryHandle);
  toChild.send(eventHandle);
  wait(nullptr);
  printFrom(device);
}

/// A pointer can be imported only into the pool that it came from.
static void sharePoolsWithChild() {
  constexpr auto kType = cudaMemHandleTypePosixFileDescriptor;
  const cudaMemPoolProps properties{
      cudaMemAllocationTypePinned, kType, {cudaMemLocationTypeDevice}};
  cudaMemPool_t pools[2];
  int descriptors[2];
  for (int index : {0, 1}) {
    check(cudaMemPoolCreate(&pools[index], &properties));
    check(cudaMemPoolExportToShareableHandle(&descriptors[index], pools[index], kType, 0));
  }
  int* device;
  cudaMemPoolPtrExportData exported;
  check(cudaMallocFromPoolAsync(&device, sizeof(int), pools[1], nullptr));
  check(cudaMemset(device, 0, sizeof(int)));
  check(cudaMemPoolExportPointer(&exported, device));
  Pipe toChild;
  toChild.send(descriptors);
  toChild.send(exported);
  if (fork() == 0) {
    dup2(toChild.ends[0], STDIN_FILENO);
    execl("/proc/self/exe", "scenarios", "import-pools", nullptr);
  }
  wait(nullptr);
  printFrom(device);
}

static void importPools() {
  const auto descriptors = receiveFrom<std::array<int, 2>>(STDIN_FILENO);
  auto exported = receiveFrom<cudaMemPoolPtrExportData>(STDIN_FILENO);
  void* shared;
  for (const intptr_t descriptor : descriptors) {
    cudaMemPool_t pool;
    check(cudaMemPoolImportFromShareableHandle(&pool, reinterpret_cast<void*>(descriptor),
                                               cudaMemHandleTypePosixFileDescriptor, 0));
    printf("%s\n", cudaGetErrorName(cudaMemPoolImportPointer(&shared, pool, &exported)));
  }
  append<<<1, 1>>>(static_cast<int*>(shared), 6);
  check(cudaFreeAsync(shared, nullptr));
  check(cudaDeviceSynchronize());
}

int main(int, char** arguments) {
  const std::map<std::string, void (*)()> scenarios{
      {"describe",
       [] {
         cudaDeviceProp card;
         check(cudaGetDeviceProperties(&card, 0));
         printf("%s, sm_%d%d, %d\n", card.name, card.major, card.minor,
                card.sharedMemPerBlockOptin > 65536);
         greet<<<1, 1>>>();
         check(cudaDeviceSynchronize());
       }},
      {"print",
       [] {
         greet<<<1, 1>>>();
         printf("host\n");
         check(cudaDeviceSynchronize());
       }},
      {"forget-to-wait", [] { greet<<<1, 1>>>(); }},
      {"leave-a-kernel-running",
       [] {
         spin<<<1, 1>>>(deviceInts(1));
         exit(7);
       }},
      {"wait-for-ever",
       [] {
         spin<<<1, 1>>>(deviceInts(1));
         cudaDeviceSynchronize();
       }},
      {"touch-device-memory", [] { printf("%d\n", *deviceInts(1)); }},
      {"touch-null",
       [] {
         deviceInts(1);
         printf("%d\n", *static_cast<volatile int*>(nullptr));
       }},
      {"fork-late",
       [] {
         int* device = deviceInts(1, 8);
         if (fork() == 0)
           printFrom(device);
         wait(nullptr);
         printFrom(device);
       }},
      {"round-otherwise",
       [] {
         std::fesetround(FE_DOWNWARD);
         _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
         calculate<<<1, 1>>>(3, 1e10F, 0x3p-140F);
         check(cudaDeviceSynchronize());
         printf("%d\n", std::fegetround() == FE_DOWNWARD && _MM_GET_FLUSH_ZERO_MODE() != 0);
       }},
      {"allocate-too-much",
       [] {
         rlimit limit{4UL << 30, 4UL << 30};
         check(cudaError_t(setrlimit(RLIMIT_AS, &limit) != 0));
         void* device;
         printf("%s\n", cudaGetErrorName(cudaMalloc(&device, 70UL << 30)));
         printFrom(deviceInts(200 << 20, 5));
       }},
      {"nest-launches",
       [] {
         child<<<1, 1>>>(1);
         check(cudaDeviceSynchronize());
         printf("%d\n", number);
       }},
      {"use-device-runtime",
       [] {
         int* values = deviceInts(2, 9);
         useDeviceRuntime<<<1, 1>>>(values);
         printFrom(values + 1);
       }},
      {"share", shareWithChild},
      {"share-pools", sharePoolsWithChild},
      {"import-pools", importPools},
  };
  scenarios.at(arguments[1])();
}
