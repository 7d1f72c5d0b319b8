// The graph nodes whose parameters differ between the two APIs: kernels, copies and fills.
#include "runtime/cudart/entry.h"

#include <bit>

namespace vgpu::cudart {
namespace {

template <class Parameters> CUDA_KERNEL_NODE_PARAMS describeKernel(const Parameters* parameters) {
  const auto& [function, grid, block, sharedBytes, arguments, extra] = given(parameters);
  return {kernelFor(function), grid.x,    grid.y, grid.z, block.x, block.y, block.z,
          sharedBytes,         arguments, extra};
}

/// The driver's structures begin as the runtime's do, and some then name a context.
CUgraphNodeParams describeNode(const cudaGraphNodeParams* parameters) {
  auto node = std::bit_cast<CUgraphNodeParams>(given(parameters));
  if (parameters->type == cudaGraphNodeTypeKernel)
    node.kernel = std::bit_cast<CUDA_KERNEL_NODE_PARAMS_v3>(describeKernel(&parameters->kernel));
  if (parameters->type == cudaGraphNodeTypeMemcpy)
    node.memcpy = {.copyParams = describeCopy(&parameters->memcpy.copyParams)};
  return node;
}

void addCopy(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
             size_t count, const CUDA_MEMCPY3D& copy) {
  driver::cuGraphAddMemcpyNode(node, graph, dependencies, count, &copy, nullptr);
}

void setCopy(cudaGraphNode_t node, const CUDA_MEMCPY3D& copy) {
  driver::cuGraphMemcpyNodeSetParams(node, &copy);
}

void setCopy(cudaGraphExec_t exec, cudaGraphNode_t node, const CUDA_MEMCPY3D& copy) {
  driver::cuGraphExecMemcpyNodeSetParams(exec, node, &copy, nullptr);
}

} // namespace

void cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                      const cudaGraphEdgeData* edges, size_t count,
                      cudaGraphNodeParams* parameters) {
  CUgraphNodeParams described = describeNode(parameters);
  forward(driver::cuGraphAddNode_v2, node, graph, dependencies, edges, count, &described);
  if (parameters->type == cudaGraphNodeTypeMemAlloc)
    parameters->alloc.dptr = pointerTo(described.alloc.dptr);
  if (parameters->type == cudaGraphNodeTypeConditional)
    parameters->conditional.phGraph_out = described.conditional.phGraph_out;
}

void cudaGraphNodeSetParams(cudaGraphNode_t node, cudaGraphNodeParams* parameters) {
  CUgraphNodeParams described = describeNode(parameters);
  driver::cuGraphNodeSetParams(node, &described);
}

void cudaGraphExecNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                cudaGraphNodeParams* parameters) {
  CUgraphNodeParams described = describeNode(parameters);
  driver::cuGraphExecNodeSetParams(exec, node, &described);
}

void cudaGraphConditionalHandleCreate(cudaGraphConditionalHandle* handle, cudaGraph_t graph,
                                      unsigned initial, unsigned flags) {
  forward(driver::cuGraphConditionalHandleCreate, handle, graph, CUcontext(), initial, flags);
}

void cudaGraphAddKernelNode(cudaGraphNode_t* node, cudaGraph_t graph,
                            const cudaGraphNode_t* dependencies, size_t count,
                            const cudaKernelNodeParams* parameters) {
  const CUDA_KERNEL_NODE_PARAMS kernel = describeKernel(parameters);
  driver::cuGraphAddKernelNode_v2(node, graph, dependencies, count, &kernel);
}

void cudaGraphKernelNodeGetParams(cudaGraphNode_t node, cudaKernelNodeParams* parameters) {
  CUDA_KERNEL_NODE_PARAMS kernel{};
  driver::cuGraphKernelNodeGetParams_v2(node, &kernel);
  given(parameters) = {const_cast<void*>(kernel.kern ? hostFunctionFor(kernel.kern) : kernel.func),
                       {kernel.gridDimX, kernel.gridDimY, kernel.gridDimZ},
                       {kernel.blockDimX, kernel.blockDimY, kernel.blockDimZ},
                       kernel.sharedMemBytes,
                       kernel.kernelParams};
}

void cudaGraphKernelNodeSetParams(cudaGraphNode_t node, const cudaKernelNodeParams* parameters) {
  const CUDA_KERNEL_NODE_PARAMS kernel = describeKernel(parameters);
  driver::cuGraphKernelNodeSetParams_v2(node, &kernel);
}

void cudaGraphExecKernelNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                      const cudaKernelNodeParams* parameters) {
  const CUDA_KERNEL_NODE_PARAMS kernel = describeKernel(parameters);
  driver::cuGraphExecKernelNodeSetParams_v2(exec, node, &kernel);
}

void cudaGraphAddMemsetNode(cudaGraphNode_t* node, cudaGraph_t graph,
                            const cudaGraphNode_t* dependencies, size_t count,
                            const cudaMemsetParams* fill) {
  forward(driver::cuGraphAddMemsetNode, node, graph, dependencies, count, fill, CUcontext());
}

void cudaGraphExecMemsetNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                      const cudaMemsetParams* fill) {
  forward(driver::cuGraphExecMemsetNodeSetParams, exec, node, fill, CUcontext());
}

void cudaGraphAddMemcpyNode(cudaGraphNode_t* node, cudaGraph_t graph,
                            const cudaGraphNode_t* dependencies, size_t count,
                            const cudaMemcpy3DParms* copy) {
  addCopy(node, graph, dependencies, count, describeCopy(copy));
}

void cudaGraphAddMemcpyNode1D(cudaGraphNode_t* node, cudaGraph_t graph,
                              const cudaGraphNode_t* dependencies, size_t count, void* to,
                              const void* from, size_t bytes, cudaMemcpyKind kind) {
  addCopy(node, graph, dependencies, count, describeCopy(to, from, bytes, kind));
}

void cudaGraphAddMemcpyNodeToSymbol(cudaGraphNode_t* node, cudaGraph_t graph,
                                    const cudaGraphNode_t* dependencies, size_t count,
                                    const void* symbol, const void* from, size_t bytes,
                                    size_t offset, cudaMemcpyKind kind) {
  addCopy(node, graph, dependencies, count,
          describeCopyToSymbol(symbol, from, bytes, offset, kind));
}

void cudaGraphAddMemcpyNodeFromSymbol(cudaGraphNode_t* node, cudaGraph_t graph,
                                      const cudaGraphNode_t* dependencies, size_t count, void* to,
                                      const void* symbol, size_t bytes, size_t offset,
                                      cudaMemcpyKind kind) {
  addCopy(node, graph, dependencies, count,
          describeCopyFromSymbol(to, symbol, bytes, offset, kind));
}

void cudaGraphMemcpyNodeGetParams(cudaGraphNode_t node, cudaMemcpy3DParms* parameters) {
  CUDA_MEMCPY3D copy;
  driver::cuGraphMemcpyNodeGetParams(node, &copy);
  given(parameters) = inRuntimeTerms(copy);
}

void cudaGraphMemcpyNodeSetParams(cudaGraphNode_t node, const cudaMemcpy3DParms* copy) {
  setCopy(node, describeCopy(copy));
}

void cudaGraphMemcpyNodeSetParams1D(cudaGraphNode_t node, void* to, const void* from, size_t bytes,
                                    cudaMemcpyKind kind) {
  setCopy(node, describeCopy(to, from, bytes, kind));
}

void cudaGraphMemcpyNodeSetParamsToSymbol(cudaGraphNode_t node, const void* symbol,
                                          const void* from, size_t bytes, size_t offset,
                                          cudaMemcpyKind kind) {
  setCopy(node, describeCopyToSymbol(symbol, from, bytes, offset, kind));
}

void cudaGraphMemcpyNodeSetParamsFromSymbol(cudaGraphNode_t node, void* to, const void* symbol,
                                            size_t bytes, size_t offset, cudaMemcpyKind kind) {
  setCopy(node, describeCopyFromSymbol(to, symbol, bytes, offset, kind));
}

void cudaGraphExecMemcpyNodeSetParams(cudaGraphExec_t exec, cudaGraphNode_t node,
                                      const cudaMemcpy3DParms* copy) {
  setCopy(exec, node, describeCopy(copy));
}

void cudaGraphExecMemcpyNodeSetParams1D(cudaGraphExec_t exec, cudaGraphNode_t node, void* to,
                                        const void* from, size_t bytes, cudaMemcpyKind kind) {
  setCopy(exec, node, describeCopy(to, from, bytes, kind));
}

void cudaGraphExecMemcpyNodeSetParamsToSymbol(cudaGraphExec_t exec, cudaGraphNode_t node,
                                              const void* symbol, const void* from, size_t bytes,
                                              size_t offset, cudaMemcpyKind kind) {
  setCopy(exec, node, describeCopyToSymbol(symbol, from, bytes, offset, kind));
}

void cudaGraphExecMemcpyNodeSetParamsFromSymbol(cudaGraphExec_t exec, cudaGraphNode_t node,
                                                void* to, const void* symbol, size_t bytes,
                                                size_t offset, cudaMemcpyKind kind) {
  setCopy(exec, node, describeCopyFromSymbol(to, symbol, bytes, offset, kind));
}

} // namespace vgpu::cudart
