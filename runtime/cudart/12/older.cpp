// The functions of CUDA 12's runtime that CUDA 13 renamed or dropped.
#include "runtime/cudart/entry.h"

namespace vgpu::cudart {

// The shared sources define these, under CUDA 13's names.
void cudaGetDeviceProperties(cudaDeviceProp* result, int device);
void cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                      const cudaGraphEdgeData* edges, size_t count,
                      cudaGraphNodeParams* parameters);

void cudaGetDeviceProperties_v2(cudaDeviceProp* result, int device) {
  cudart::cudaGetDeviceProperties(result, device);
  for (const auto& [field, attribute] : {
           std::pair(&result->clockRate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
           {&result->memoryClockRate, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
           {&result->deviceOverlap, CU_DEVICE_ATTRIBUTE_GPU_OVERLAP},
           {&result->kernelExecTimeoutEnabled, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT},
           {&result->computeMode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE},
           {&result->maxTexture1DLinear, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH},
           {&result->singleToDoublePrecisionPerfRatio,
            CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO},
       })
    driver::cuDeviceGetAttribute(field, attribute, device);
}

void cudaThreadExit() { cudart::cudaDeviceReset(); }

void cudaGraphAddNode(cudaGraphNode_t* node, cudaGraph_t graph, const cudaGraphNode_t* dependencies,
                      size_t count, cudaGraphNodeParams* parameters) {
  cudart::cudaGraphAddNode(node, graph, dependencies, nullptr, count, parameters);
}

void cudaGraphAddNode_v2(cudaGraphNode_t* node, cudaGraph_t graph,
                         const cudaGraphNode_t* dependencies, const cudaGraphEdgeData* edges,
                         size_t count, cudaGraphNodeParams* parameters) {
  cudart::cudaGraphAddNode(node, graph, dependencies, edges, count, parameters);
}

} // namespace vgpu::cudart
