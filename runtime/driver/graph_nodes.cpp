// Making nodes, and reading and changing their parameters. The calls for each kind of node go
// through the general ones, which take a CUgraphNodeParams.
#include "runtime/driver/allocations.h"
#include "runtime/driver/graph.h"
#include "runtime/driver/modules.h"

#include <cstring>

namespace vgpu::driver {
namespace {

CUgraphNodeParams general(const CUDA_KERNEL_NODE_PARAMS* call) {
  const CUDA_KERNEL_NODE_PARAMS& kernel = given(call);
  return {.type = CU_GRAPH_NODE_TYPE_KERNEL,
          .kernel = {kernel.func, kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ,
                     kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ, kernel.sharedMemBytes,
                     kernel.kernelParams, kernel.extra, kernel.func ? nullptr : kernel.kern,
                     kernel.func ? nullptr : kernel.ctx}};
}

/// The first version of the struct is the start of the second.
CUgraphNodeParams general(const CUDA_KERNEL_NODE_PARAMS_v1* call) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  std::memcpy(&kernel, &given(call), sizeof *call);
  return general(&kernel);
}

CUgraphNodeParams general(const CUDA_MEMCPY3D* copy) {
  return {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .memcpy = {.copyParams = given(copy)}};
}

CUgraphNodeParams general(const CUDA_MEMSET_NODE_PARAMS* fill) {
  const auto& [address, pitch, value, valueBytes, width, height] = given(fill);
  return {.type = CU_GRAPH_NODE_TYPE_MEMSET,
          .memset = {address, pitch, value, valueBytes, width, height}};
}

CUgraphNodeParams general(const CUDA_HOST_NODE_PARAMS* call) {
  return {.type = CU_GRAPH_NODE_TYPE_HOST, .host = {given(call).fn, call->userData}};
}

CUgraphNodeParams general(const CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  const auto& [context, count, operations, flags] = given(batch);
  return {.type = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP, .memOp = {context, count, operations, flags}};
}

CUgraphNodeParams childNode(CUgraph graph) {
  return {.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph = {graph}};
}

CUgraphNodeParams recordNode(CUevent event) {
  return {.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD, .eventRecord = {event}};
}

CUgraphNodeParams waitNode(CUevent event) {
  return {.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT, .eventWait = {event}};
}

KernelCall kernelCall(const CUDA_KERNEL_NODE_PARAMS_v3& kernel, const Node& node) {
  rt::Shape shape;
  if (const auto* earlier = node.operation ? node.operation->as<KernelCall>() : nullptr) {
    shape.cooperative = earlier->launch.shape.cooperative;
    if (!earlier->launch.kernel.compiled().function->requiredCluster)
      shape.cluster = earlier->launch.shape.cluster;
  }
  shape.grid = {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ};
  shape.block = {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ};
  shape.sharedBytes = kernel.sharedMemBytes;
  const auto* function = tryFind<Function>(kernel.func);
  Context& context = contextOf(function ? handleOf(*function->owner) : kernel.ctx);
  return makeKernelCall(context, kernel.func ? kernel.func : CUfunction(kernel.kern), shape,
                        kernel.kernelParams, kernel.extra);
}

bool holds(const Graph& outer, const Graph& graph) {
  return &outer == &graph || std::ranges::any_of(outer.nodes, [&](const auto& node) {
    return std::ranges::any_of(innerGraphs(*node->operation),
                               [&](const auto& inner) { return holds(*inner, graph); });
  });
}

Conditional conditional(const CUDA_CONDITIONAL_NODE_PARAMS& parameters) {
  constexpr unsigned kMostBodies[] = {2, 1, 1U << 20};
  require(parameters.type <= CU_GRAPH_COND_TYPE_SWITCH && parameters.size != 0 &&
          parameters.size <= kMostBodies[parameters.type]);
  // The handle may belong to a graph further out, so it is known by its memory.
  const rt::Allocation value = allocationAt(parameters.handle);
  require(value.address == parameters.handle && value.size == sizeof(uint32_t));
  Conditional made{parameters.type, value.host};
  while (made.bodies.size() < parameters.size)
    made.bodies.push_back(share(create<Graph>()));
  return made;
}

/// As operationFor, with a child graph that is the node's own.
Operation ownedOperation(const CUgraphNodeParams& parameters, const Node& node) {
  if (parameters.type != CU_GRAPH_NODE_TYPE_GRAPH)
    return operationFor(parameters, node);
  Graph& child = graphOf(parameters.graph.graph);
  if (parameters.graph.ownership != CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE)
    return {ChildGraph{child.clone()}};
  require(!child.inner && !child.capturing && !holds(child, *node.graph));
  return {ChildGraph{share(child)}};
}

/// Some nodes can be made, but never changed.
Operation newOperation(CUgraphNodeParams& parameters, Graph& graph) {
  if (parameters.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
    CUDA_MEM_ALLOC_NODE_PARAMS_v2& asked = parameters.alloc;
    require(asked.accessDescs || asked.accessDescCount == 0);
    Allocate allocation = makeAllocate(deviceAt(asked.poolProps.location), asked.bytesize,
                                       {asked.accessDescs, asked.accessDescCount});
    asked.dptr = allocation.memory->address;
    return {std::move(allocation)};
  }
  if (parameters.type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
    require(allocationAt(parameters.free.dptr).address == parameters.free.dptr);
    return {Free{parameters.free.dptr}};
  }
  if (parameters.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
    return {conditional(parameters.conditional)};
  Node blank;
  blank.graph = &graph;
  return ownedOperation(parameters, blank);
}

void add(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies, size_t count,
         CUgraphNodeParams parameters) {
  driver::cuGraphAddNode_v2(result, graph, dependencies, nullptr, count, &parameters);
}

void change(CUgraphNode handle, const CUgraphNodeParams& parameters) {
  Node& node = nodeOf(handle);
  require(parameters.type == node.operation->type());
  node.replace(shareOperation(ownedOperation(parameters, node)));
}

template <class Kind> const Kind& partOf(CUgraphNode node) {
  return given(nodeOf(node).operation->as<Kind>());
}

} // namespace

Operation operationFor(const CUgraphNodeParams& parameters, const Node& node) {
  switch (parameters.type) {
  case CU_GRAPH_NODE_TYPE_KERNEL:
    return {kernelCall(parameters.kernel, node)};
  case CU_GRAPH_NODE_TYPE_MEMCPY:
    return {makeCopy(parameters.memcpy.copyParams)};
  case CU_GRAPH_NODE_TYPE_MEMSET: {
    const auto& [address, pitch, value, valueBytes, width, height, context] = parameters.memset;
    return {makeFill({address, pitch, value, valueBytes, width, height})};
  }
  case CU_GRAPH_NODE_TYPE_HOST:
    require(parameters.host.fn != nullptr);
    return {HostCall{{parameters.host.fn, parameters.host.userData}}};
  case CU_GRAPH_NODE_TYPE_GRAPH:
    return {ChildGraph{share(graphOf(parameters.graph.graph))}};
  case CU_GRAPH_NODE_TYPE_EMPTY:
    return {Nothing{}};
  case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
    return {EventWait{share(eventOf(parameters.eventWait.event))}};
  case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
    return {EventRecord{share(eventOf(parameters.eventRecord.event))}};
  case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
    require(parameters.memOp.paramArray != nullptr);
    return {makeWordOperations({parameters.memOp.paramArray, parameters.memOp.count})};
  case CU_GRAPH_NODE_TYPE_EXT_SEMAS_SIGNAL:
  case CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT:
    fail(CUDA_ERROR_NOT_SUPPORTED, "external semaphores are not supported");
  default:
    fail(CUDA_ERROR_INVALID_VALUE);
  }
}

void cuGraphAddNode_v2(CUgraphNode* result, CUgraph handle, const CUgraphNode* dependencies,
                       const CUgraphEdgeData* edges, size_t count, CUgraphNodeParams* parameters) {
  Graph& graph = graphOf(handle);
  require(result != nullptr);
  const std::vector<Node*> earlier = nodesOf(graph, dependencies, count);
  Node& node = graph.add(shareOperation(newOperation(given(parameters), graph)), earlier);
  for (size_t index = 0; edges && index < count; ++index)
    node.dependencies[index].data = edges[index];
  if (const auto* made = node.operation->as<Conditional>()) {
    for (const auto& body : made->bodies)
      node.bodyHandles.push_back(handleOf(*body));
    parameters->conditional.phGraph_out = node.bodyHandles.data();
  }
  *result = handleOf(node);
}

void cuGraphAddNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                    size_t count, CUgraphNodeParams* parameters) {
  driver::cuGraphAddNode_v2(result, graph, dependencies, nullptr, count, parameters);
}

void cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams* parameters) {
  change(node, given(parameters));
}

void cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams* parameters) {
  setParameters(exec, node, given(parameters));
}

void cuGraphConditionalHandleCreate(CUgraphConditionalHandle* result, CUgraph handle,
                                    CUcontext context, unsigned initial, unsigned flags) {
  Graph& graph = graphOf(handle);
  require(result != nullptr && flags <= CU_GRAPH_COND_ASSIGN_DEFAULT);
  Condition condition{memory().allocate({.size = sizeof(uint32_t),
                                         .device = contextOf(context).device,
                                         .name = "a graph's condition",
                                         .zeroed = true})};
  if (flags == CU_GRAPH_COND_ASSIGN_DEFAULT)
    condition.initial = initial;
  *result = condition.value->address;
  graph.conditions.push_back(std::move(condition));
}

void cuGraphAddKernelNode_v2(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                             size_t count, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  add(result, graph, dependencies, count, general(kernel));
}

void cuGraphKernelNodeSetParams_v2(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS* kernel) {
  change(node, general(kernel));
}

void cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                       const CUDA_KERNEL_NODE_PARAMS* kernel) {
  setParameters(exec, node, general(kernel));
}

void cuGraphKernelNodeGetParams_v2(CUgraphNode handle, CUDA_KERNEL_NODE_PARAMS* result) {
  const auto& [launch, functionHandle] = partOf<KernelCall>(handle);
  const Function& function = find<Function>(functionHandle);
  std::vector<void*>& pointers = nodeOf(handle).argumentPointers;
  pointers.clear();
  for (const vm::Parameter& parameter : launch.kernel.compiled().parameters)
    pointers.push_back(const_cast<std::byte*>(launch.parameters.data()) + parameter.offset);
  const Dim3 grid = launch.shape.grid, block = launch.shape.block;
  given(result) = {functionHandle,
                   grid.x,
                   grid.y,
                   grid.z,
                   block.x,
                   block.y,
                   block.z,
                   static_cast<unsigned>(launch.shape.sharedBytes),
                   pointers.data(),
                   nullptr,
                   function.libraryKernel,
                   handleOf(*function.owner)};
}

void cuGraphAddKernelNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                          size_t count, const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  add(result, graph, dependencies, count, general(kernel));
}

void cuGraphKernelNodeSetParams(CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  change(node, general(kernel));
}

void cuGraphExecKernelNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                    const CUDA_KERNEL_NODE_PARAMS_v1* kernel) {
  setParameters(exec, node, general(kernel));
}

void cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS_v1* result) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  driver::cuGraphKernelNodeGetParams_v2(node, &kernel);
  std::memcpy(&given(result), &kernel, sizeof *result);
}

void cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID id,
                                   CUkernelNodeAttrValue* value) {
  const rt::Shape& shape = partOf<KernelCall>(node).launch.shape;
  const LaunchAttributes& attributes = nodeOf(node).attributes;
  given(value) = attributes.contains(id) ? attributes.at(id) : CUkernelNodeAttrValue{};
  if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
    value->cooperative = shape.cooperative;
  if (id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION && shape.cluster)
    value->clusterDim = {shape.cluster->x, shape.cluster->y, shape.cluster->z};
}

void cuGraphKernelNodeSetAttribute(CUgraphNode handle, CUkernelNodeAttrID id,
                                   const CUkernelNodeAttrValue* value) {
  KernelCall call = partOf<KernelCall>(handle);
  rt::Shape& shape = call.launch.shape;
  applyAttribute(shape, id, given(value));
  shape = call.launch.kernel.checked(shape, find<Function>(call.function).settings);
  nodeOf(handle).attributes[id] = *value;
  nodeOf(handle).replace(shareOperation({std::move(call)}));
}

void cuGraphKernelNodeCopyAttributes(CUgraphNode to, CUgraphNode from) {
  for (const auto& [id, value] : LaunchAttributes(nodeOf(from).attributes))
    driver::cuGraphKernelNodeSetAttribute(to, id, &value);
}

void cuGraphAddMemcpyNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                          size_t count, const CUDA_MEMCPY3D* copy, CUcontext) {
  add(result, graph, dependencies, count, general(copy));
}

void cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  given(copy) = partOf<Copy>(node).description;
}

void cuGraphMemcpyNodeSetParams(CUgraphNode node, const CUDA_MEMCPY3D* copy) {
  change(node, general(copy));
}

void cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node, const CUDA_MEMCPY3D* copy,
                                    CUcontext) {
  setParameters(exec, node, general(copy));
}

void cuGraphAddMemsetNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                          size_t count, const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext) {
  add(result, graph, dependencies, count, general(fill));
}

void cuGraphMemsetNodeGetParams(CUgraphNode node, CUDA_MEMSET_NODE_PARAMS* fill) {
  given(fill) = partOf<Fill>(node).description;
}

void cuGraphMemsetNodeSetParams(CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS* fill) {
  change(node, general(fill));
}

void cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                    const CUDA_MEMSET_NODE_PARAMS* fill, CUcontext) {
  setParameters(exec, node, general(fill));
}

void cuGraphAddHostNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                        size_t count, const CUDA_HOST_NODE_PARAMS* call) {
  add(result, graph, dependencies, count, general(call));
}

void cuGraphHostNodeGetParams(CUgraphNode node, CUDA_HOST_NODE_PARAMS* call) {
  given(call) = partOf<HostCall>(node).call;
}

void cuGraphHostNodeSetParams(CUgraphNode node, const CUDA_HOST_NODE_PARAMS* call) {
  change(node, general(call));
}

void cuGraphExecHostNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                  const CUDA_HOST_NODE_PARAMS* call) {
  setParameters(exec, node, general(call));
}

void cuGraphAddChildGraphNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, CUgraph child) {
  add(result, graph, dependencies, count, childNode(child));
}

void cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) {
  given(child) = handleOf(*partOf<ChildGraph>(node).graph);
}

void cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child) {
  setParameters(exec, node, childNode(child));
}

void cuGraphAddEmptyNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                         size_t count) {
  add(result, graph, dependencies, count, {CU_GRAPH_NODE_TYPE_EMPTY});
}

void cuGraphAddEventRecordNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                               size_t count, CUevent event) {
  add(result, graph, dependencies, count, recordNode(event));
}

void cuGraphEventRecordNodeGetEvent(CUgraphNode node, CUevent* event) {
  given(event) = handleOf(*partOf<EventRecord>(node).event);
}

void cuGraphEventRecordNodeSetEvent(CUgraphNode node, CUevent event) {
  change(node, recordNode(event));
}

void cuGraphExecEventRecordNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  setParameters(exec, node, recordNode(event));
}

void cuGraphAddEventWaitNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                             size_t count, CUevent event) {
  add(result, graph, dependencies, count, waitNode(event));
}

void cuGraphEventWaitNodeGetEvent(CUgraphNode node, CUevent* event) {
  given(event) = handleOf(*partOf<EventWait>(node).event);
}

void cuGraphEventWaitNodeSetEvent(CUgraphNode node, CUevent event) {
  change(node, waitNode(event));
}

void cuGraphExecEventWaitNodeSetEvent(CUgraphExec exec, CUgraphNode node, CUevent event) {
  setParameters(exec, node, waitNode(event));
}

void cuGraphAddBatchMemOpNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                              size_t count, const CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  add(result, graph, dependencies, count, general(batch));
}

void cuGraphBatchMemOpNodeGetParams(CUgraphNode node, CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  const auto& descriptions = partOf<WordOperations>(node).descriptions;
  given(batch) = {handleOf(currentContext()), static_cast<unsigned>(descriptions.size()),
                  const_cast<CUstreamBatchMemOpParams*>(descriptions.data())};
}

void cuGraphBatchMemOpNodeSetParams(CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  change(node, general(batch));
}

void cuGraphExecBatchMemOpNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_BATCH_MEM_OP_NODE_PARAMS* batch) {
  setParameters(exec, node, general(batch));
}

void cuGraphAddMemAllocNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                            size_t count, CUDA_MEM_ALLOC_NODE_PARAMS* allocation) {
  const auto& [pool, rights, rightCount, bytes, address] = given(allocation);
  CUgraphNodeParams parameters{.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC,
                               .alloc = {pool, rights, rightCount, bytes}};
  driver::cuGraphAddNode(result, graph, dependencies, count, &parameters);
  allocation->dptr = parameters.alloc.dptr;
}

void cuGraphMemAllocNodeGetParams(CUgraphNode node, CUDA_MEM_ALLOC_NODE_PARAMS* result) {
  const auto& [lease, rights] = partOf<Allocate>(node);
  const CUmemLocation location{CU_MEM_LOCATION_TYPE_DEVICE, static_cast<int>(lease->device)};
  given(result) = {{.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location},
                   rights.data(),
                   rights.size(),
                   lease->size,
                   lease->address};
}

void cuGraphAddMemFreeNode(CUgraphNode* result, CUgraph graph, const CUgraphNode* dependencies,
                           size_t count, CUdeviceptr address) {
  add(result, graph, dependencies, count, {.type = CU_GRAPH_NODE_TYPE_MEM_FREE, .free = {address}});
}

void cuGraphMemFreeNodeGetParams(CUgraphNode node, CUdeviceptr* address) {
  given(address) = partOf<Free>(node).address;
}

} // namespace vgpu::driver
