#include "tests/cuda/support.h"

#include <functional>

using namespace vgpu::test;

namespace {

/// Returns the status of the capture's end. With no `graph` it makes a new one.
cudaError_t capture(cudaGraph_t& graph, const std::function<void(cudaStream_t)>& work) {
  cudaStream_t stream = newStream();
  OK(graph ? cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0,
                                           cudaStreamCaptureModeGlobal)
           : cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  work(stream);
  return cudaStreamEndCapture(stream, &graph);
}

cudaGraph_t captured(const std::function<void(cudaStream_t)>& work) {
  cudaGraph_t graph = nullptr;
  OK(capture(graph, work));
  return graph;
}

cudaGraph_t emptyGraph() {
  return captured([](cudaStream_t) {});
}

cudaGraphExec_t instantiate(cudaGraph_t graph, unsigned flags = 0) {
  cudaGraphExec_t executable = nullptr;
  OK(cudaGraphInstantiate(&executable, graph, flags));
  return executable;
}

cudaGraphNode_t firstNode(cudaGraph_t graph) {
  cudaGraphNode_t node = nullptr;
  size_t count = 1;
  OK(cudaGraphGetNodes(graph, &node, &count));
  return node;
}

struct Branch {
  cudaGraph_t graph = emptyGraph();
  cudaGraphConditionalHandle handle = 0;
  std::vector<cudaGraph_t> bodies;

  Branch(cudaGraphConditionalNodeType type, unsigned count, unsigned initial) {
    OK(cudaGraphConditionalHandleCreate(&handle, graph, initial, cudaGraphCondAssignDefault));
    cudaGraphNodeParams parameters{.type = cudaGraphNodeTypeConditional,
                                   .conditional = {handle, type, count}};
    cudaGraphNode_t node = nullptr;
    OK(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
    bodies.assign(parameters.conditional.phGraph_out, parameters.conditional.phGraph_out + count);
  }
};

} // namespace

TEST_CASE_METHOD(Gpu, "a graph follows an allocation that is later exported", "[graphs]") {
  int* device = upload({1, 2, 3, 4});
  int* seen = pinnedZeros();
  cudaGraphExec_t executable = instantiate(captured([&](cudaStream_t stream) {
    OK(cudaMemsetAsync(device, 0, sizeof(int), stream));
    OK(cudaMemcpyAsync(device + 1, device + 3, sizeof(int), cudaMemcpyDefault, stream));
    OK(cuStreamWriteValue32(stream, addressOf(device + 2), 7, 0));
    OK(append(device + 3, 5, stream));
    OK(cudaMemcpyAsync(seen, device + 3, sizeof(int), cudaMemcpyDefault, stream));
  }));
  cudaIpcMemHandle_t handle;
  OK(cudaIpcGetMemHandle(&handle, device));
  OK(cudaGraphLaunch(executable, nullptr));
  CHECK(download(device, 4) == Ints{0, 4, 7, 45});
  CHECK(*seen == 45);
}

TEST_CASE_METHOD(Gpu, "nodes run in the order of their edges, not of their making", "[graphs]") {
  int* number = upload({0});
  cudaGraph_t graph = emptyGraph();
  cudaGraphNode_t nodes[3];
  for (int digit : {0, 1, 2}) {
    cudaGraph_t child = captured([&](cudaStream_t stream) { append(number, digit + 1, stream); });
    OK(cudaGraphAddChildGraphNode(&nodes[digit], graph, nullptr, 0, child));
    OK(cudaGraphDestroy(child));
  }
  OK(cudaGraphAddDependencies(graph, nodes + 1, nodes, nullptr, 2));
  cudaGraphExec_t executable = instantiate(graph);
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphLaunch(executable, nullptr));
  CHECK(download(number) == Ints{321});
  CHECK(cudaGraphDestroyNode(nodes[0]) == cudaErrorInvalidValue);
}

TEST_CASE_METHOD(Gpu, "an update leaves launches that are queued as they were", "[concurrency]") {
  int* number = upload({0});
  const auto appending = [&](int digit) {
    return captured([&](cudaStream_t stream) { append(number, digit, stream); });
  };
  cudaGraph_t original = appending(1), next = appending(2);
  cudaGraphExec_t executable = instantiate(original);
  cudaGraphExecUpdateResultInfo info{};
  Gate gate(nullptr);
  OK(cudaGraphLaunch(executable, newStream()));
  OK(cudaGraphExecUpdate(executable, next, &info));
  OK(cudaGraphLaunch(executable, newStream(cudaStreamNonBlocking)));
  OK(cudaGraphNodeSetEnabled(executable, firstNode(original), 0));
  OK(cudaGraphLaunch(executable, nullptr));
  gate.open();
  CHECK(download(number) == Ints{12});

  CHECK(cudaGraphExecUpdate(executable, emptyGraph(), &info) == cudaErrorGraphExecUpdateFailure);
  CHECK(info.result == cudaGraphExecUpdateErrorTopologyChanged);
}

TEST_CASE_METHOD(Gpu, "a while node repeats until a kernel clears its condition", "[graphs]") {
  int *number = upload({0}), *count = upload({3});
  Branch loop(cudaGraphCondTypeWhile, 1, 1);
  OK(capture(loop.bodies[0], [&](cudaStream_t stream) {
    void* arguments[] = {static_cast<void*>(&count), &loop.handle};
    append(number, 7, stream);
    cudaLaunchKernel(kernel("countDown"), 1, 1, arguments, 0, stream);
  }));
  OK(cudaGraphLaunch(instantiate(loop.graph), nullptr));
  CHECK(download(number) == Ints{777});
}

TEST_CASE_METHOD(Gpu, "if and switch nodes run the body that their value picks", "[graphs]") {
  const auto bodyRun = [&](cudaGraphConditionalNodeType type, unsigned count, unsigned value) {
    int* number = upload({0});
    Branch branch(type, count, value);
    for (unsigned body = 0; body < count; ++body) {
      OK(capture(branch.bodies[body],
                 [&](cudaStream_t stream) { append(number, static_cast<int>(body + 1), stream); }));
    }
    OK(cudaGraphLaunch(instantiate(branch.graph), nullptr));
    return download(number)[0];
  };
  CHECK(bodyRun(cudaGraphCondTypeIf, 1, 0) == 0);
  CHECK(bodyRun(cudaGraphCondTypeIf, 2, 5) == 1);
  CHECK(bodyRun(cudaGraphCondTypeIf, 2, 0) == 2);
  CHECK(bodyRun(cudaGraphCondTypeSwitch, 3, 2) == 3);
  CHECK(bodyRun(cudaGraphCondTypeSwitch, 3, 3) == 0);
}

TEST_CASE_METHOD(Gpu, "a graph's allocation must be freed before the next launch", "[graphs]") {
  void* memory = nullptr;
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    OK(cudaMallocAsync(&memory, sizeof(int), stream));
    OK(cudaMemsetAsync(memory, 1, sizeof(int), stream));
  });
  cudaGraphExec_t executable = instantiate(graph), second = nullptr;
  CHECK(cudaGraphInstantiate(&second, graph) == cudaErrorNotSupported);
  OK(cudaGraphLaunch(executable, nullptr));
  CHECK(cudaGraphLaunch(executable, nullptr) == cudaErrorInvalidValue);
  OK(cudaFree(memory));
  OK(cudaGraphLaunch(executable, nullptr));
  OK(cudaGraphExecDestroy(executable));

  executable = instantiate(graph, cudaGraphInstantiateFlagAutoFreeOnLaunch);
  OK(cudaGraphLaunch(executable, nullptr));
  OK(cudaGraphExecDestroy(executable));
  OK(cudaGraphDestroy(graph));
  CHECK(download(static_cast<int*>(memory)) == Ints{0x01010101});
}

TEST_CASE_METHOD(Gpu, "event nodes order a graph against other streams", "[concurrency]") {
  int* number = upload({0});
  cudaEvent_t before = newEvent(), after = newEvent();
  cudaGraphExec_t executable = instantiate(captured([&](cudaStream_t stream) {
    OK(cudaStreamWaitEvent(stream, before, cudaEventWaitExternal));
    OK(append(number, 2, stream));
    OK(cudaEventRecordWithFlags(after, stream, cudaEventRecordExternal));
  }));
  cudaStream_t first = newStream(), last = newStream();
  Gate gate(first);
  OK(append(number, 1, first));
  OK(cudaEventRecord(before, first));
  OK(cudaGraphLaunch(executable, newStream()));
  OK(cudaStreamWaitEvent(last, after));
  OK(append(number, 3, last));
  gate.open();
  CHECK(download(number) == Ints{123});
}

TEST_CASE_METHOD(Gpu, "a user object lives as long as any graph or launch has it", "[graphs]") {
  std::atomic<bool> destroyed = false;
  cudaUserObject_t object = nullptr;
  OK(cudaUserObjectCreate(
      &object, &destroyed, [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, 1,
      cudaUserObjectNoDestructorSync));
  cudaGraph_t graph = emptyGraph();
  OK(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
  cudaGraphExec_t executable = instantiate(graph);
  Gate gate(nullptr);
  OK(cudaGraphLaunch(executable, nullptr));
  OK(cudaGraphDestroy(graph));
  OK(cudaGraphExecDestroy(executable));
  CHECK_FALSE(destroyed);
  gate.open();
  OK(cudaDeviceSynchronize());
  CHECK(destroyed);
}

TEST_CASE_METHOD(Gpu, "what a capture forbids spoils it", "[graphs]") {
  cudaStream_t other = newStream();
  cudaEvent_t outside = newEvent();
  OK(cudaEventRecord(outside, other));
  const auto refusal = [](const std::function<cudaError_t(cudaStream_t)>& call) {
    cudaError_t status = cudaSuccess;
    cudaGraph_t graph = nullptr;
    CHECK(capture(graph, [&](cudaStream_t stream) { status = call(stream); }) ==
          cudaErrorStreamCaptureInvalidated);
    CHECK(graph == nullptr);
    return status;
  };
  constexpr auto kUnsupported = cudaErrorStreamCaptureUnsupported;
  CHECK(refusal([&](cudaStream_t) { return cudaStreamSynchronize(other); }) == kUnsupported);
  CHECK(refusal([&](cudaStream_t) { return cudaEventQuery(outside); }) == kUnsupported);
  CHECK(refusal([&](cudaStream_t) { return cudaFree(nullptr); }) == kUnsupported);
  CHECK(refusal([&](cudaStream_t) { return append(nullptr, 0); }) ==
        cudaErrorStreamCaptureImplicit);
  CHECK(refusal([&](cudaStream_t stream) { return cudaStreamWaitEvent(stream, outside); }) ==
        cudaErrorStreamCaptureIsolation);
}

TEST_CASE_METHOD(Gpu, "a captured copy reads back as it was given", "[graphs]") {
  int *device = upload({0, 0}), *pinned = pinnedZeros(2);
  cudaGraph_t graph = captured([&](cudaStream_t stream) {
    OK(cudaMemcpyAsync(pinned, device, 8, cudaMemcpyDeviceToHost, stream));
  });
  cudaMemcpy3DParms copy{};
  OK(cudaGraphMemcpyNodeGetParams(firstNode(graph), &copy));
  CHECK(copy.srcPtr.ptr == device);
  CHECK(copy.dstPtr.ptr == pinned);
  CHECK(copy.extent.width == 8);
  CHECK(copy.kind == cudaMemcpyDeviceToHost);
}

// cuda.h gives these names to the second versions, but tinygrad looks the first ones up.
#undef cuGraphAddKernelNode
extern "C" CUresult cuGraphAddKernelNode(CUgraphNode*, CUgraph, const CUgraphNode*, size_t,
                                         const CUDA_KERNEL_NODE_PARAMS_v1*);

TEST_CASE_METHOD(Gpu, "a kernel node can be described by the first version of its struct",
                 "[graphs]") {
  int* number = upload({4});
  int digit = 2;
  void* arguments[] = {static_cast<void*>(&number), &digit};
  CUDA_KERNEL_NODE_PARAMS_v1 call = {nullptr, 1, 1, 1, 1, 1, 1, 0, arguments, nullptr};
  OK(cuKernelGetFunction(&call.func, kernel("append")));
  cudaGraph_t graph = emptyGraph();
  CUgraphNode node = nullptr;
  OK(cuGraphAddKernelNode(&node, graph, nullptr, 0, &call));
  OK(cudaGraphLaunch(instantiate(graph), nullptr));
  CHECK(download(number) == Ints{42});
}
