#include "tests/cuda/support.h"

#include <thread>

using namespace vgpu::test;

TEST_CASE_METHOD(Gpu, "asynchronous calls return before their work is done", "[concurrency]") {
  int *pinned = pinnedZeros(2), *device = upload({7});
  cudaStream_t stream = newStream();
  Gate gate(stream);
  OK(append(pinned, 1, stream));
  OK(cudaMemcpyAsync(pinned + 1, device, sizeof(int), cudaMemcpyDefault, stream));
  CHECK(cudaStreamQuery(stream) == cudaErrorNotReady);
  CHECK(cudaStreamQuery(nullptr) == cudaErrorNotReady);
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(Ints(pinned, pinned + 2) == Ints{0, 0});
  gate.open();
  OK(cudaStreamSynchronize(stream));
  CHECK(Ints(pinned, pinned + 2) == Ints{1, 7});
}

TEST_CASE_METHOD(Gpu, "a queued copy has already read pageable memory", "[concurrency]") {
  int *device = upload({0}), value = 5;
  Gate gate(nullptr);
  OK(cudaMemcpyAsync(device, &value, sizeof value, cudaMemcpyDefault, nullptr));
  value = 6;
  gate.open();
  CHECK(download(device) == Ints{5});
}

TEST_CASE_METHOD(Gpu, "the legacy stream holds up only blocking streams", "[concurrency]") {
  int* number = upload({0});
  cudaStream_t blocking = newStream(), independent = newStream(cudaStreamNonBlocking);
  Gate gate(nullptr);
  OK(append(number, 1, blocking));
  OK(append(number, 2, independent));
  OK(cudaStreamSynchronize(independent));
  gate.open();
  CHECK(download(number) == Ints{21});
}

TEST_CASE_METHOD(Gpu, "a thousand streams can wait for one event", "[concurrency]") {
  constexpr int kStreams = 1000;
  int* numbers = upload(Ints(kStreams));
  cudaStream_t first = newStream(cudaStreamNonBlocking);
  cudaEvent_t event = newEvent();
  Gate gate(first);
  OK(cudaEventRecord(event, first));
  for (int index = 0; index < kStreams; ++index) {
    cudaStream_t stream = newStream(cudaStreamNonBlocking);
    OK(cudaStreamWaitEvent(stream, event));
    OK(append(numbers + index, 3, stream));
    OK(cudaStreamDestroy(stream));
  }
  CHECK(download(numbers, kStreams) == Ints(kStreams, 0));
  gate.open();
  OK(cudaDeviceSynchronize());
  CHECK(download(numbers, kStreams) == Ints(kStreams, 3));
}

TEST_CASE_METHOD(Gpu, "kernels in different streams can wait for each other", "[concurrency]") {
  int* turn = upload({0});
  for (int value = 3; value >= 0; --value)
    OK(await(turn, value, newStream()));
  CHECK(download(turn) == Ints{4});
}

TEST_CASE_METHOD(Gpu, "many host threads work at once, on two devices", "[concurrency]") {
  constexpr int kThreads = 8, kRounds = 50;
  std::atomic<int> correct = 0;
  const auto work = [&](int id) {
    cudaSetDevice(id % 2);
    for (int round = 0; round < kRounds; ++round) {
      void* number = nullptr;
      int value = round;
      cudaMalloc(&number, sizeof value);
      cudaMemcpyAsync(number, &value, sizeof value, cudaMemcpyDefault, cudaStreamPerThread);
      append(static_cast<int*>(number), id, cudaStreamPerThread);
      cudaMemcpy(&value, number, sizeof value, cudaMemcpyDefault);
      cudaFree(number);
      correct += value == round * 10 + id && cudaGetLastError() == cudaSuccess;
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (int id = 0; id < kThreads; ++id)
    threads.emplace_back(work, id);
  for (std::thread& thread : threads)
    thread.join();
  CHECK(correct == kThreads * kRounds);
}

TEST_CASE_METHOD(Gpu, "a stream can wait for a word that another writes", "[concurrency]") {
  int *word = upload({0}), *number = upload({0});
  cudaStream_t waiting = newStream(), writing = newStream();
  OK(cuStreamWaitValue32(waiting, addressOf(word), 5, CU_STREAM_WAIT_VALUE_GEQ));
  OK(append(number, 1, waiting));
  OK(append(number, 2, writing));
  OK(cuStreamWriteValue32(writing, addressOf(word), 6, 0));
  CHECK(download(number) == Ints{21});
}

TEST_CASE_METHOD(Gpu, "a whole context can wait for all the work of another", "[concurrency]") {
  int* number = pinnedZeros();
  cudaEvent_t event = newEvent();
  cudaStream_t stream = newStream(cudaStreamNonBlocking);
  Gate gate(stream);
  OK(append(number, 1, stream));
  OK(cuCtxRecordEvent(nullptr, event));
  OK(cudaSetDevice(1));
  OK(cuCtxWaitEvent(nullptr, event));
  OK(append(number, 2, newStream(cudaStreamNonBlocking)));
  gate.open();
  OK(cudaDeviceSynchronize());
  CHECK(*number == 12);
}

TEST_CASE_METHOD(Gpu, "a host function may not call CUDA", "[concurrency]") {
  cudaError_t status = cudaSuccess;
  const auto callCuda = [](void* result) {
    *static_cast<cudaError_t*>(result) = cudaDeviceSynchronize();
  };
  OK(cudaLaunchHostFunc(nullptr, callCuda, &status));
  OK(cudaDeviceSynchronize());
  CHECK(status == cudaErrorNotPermitted);
}

TEST_CASE_METHOD(Gpu, "a fault stops its context's kernels and sticks until a reset",
                 "[concurrency]") {
  int *never = upload({0}), *later = pinnedZeros();
  cudaStream_t faulting = newStream();
  OK(await(never, 1, newStream()));
  OK(append(nullptr, 1, faulting));
  OK(append(later, 1, faulting));
  CHECK(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
  CHECK(*later == 0);
  CHECK(append(later, 1) == cudaErrorIllegalAddress);

  OK(cudaSetDevice(1));
  CHECK(download(upload({4})) == Ints{4});
  OK(cudaSetDevice(0));
  OK(cudaDeviceReset());
  CHECK(download(upload({5})) == Ints{5});
}

TEST_CASE_METHOD(Gpu, "a stale or a wrong handle is an error", "[streams]") {
  cudaStream_t stream = newStream();
  cudaEvent_t event = newEvent();
  CHECK(cudaStreamQuery(reinterpret_cast<cudaStream_t>(event)) == cudaErrorInvalidResourceHandle);
  OK(cudaStreamDestroy(stream));
  CHECK(cudaStreamSynchronize(stream) == cudaErrorInvalidResourceHandle);
  OK(cudaDeviceReset());
  CHECK(cudaEventQuery(event) == cudaErrorInvalidResourceHandle);
}
