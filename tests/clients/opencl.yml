name: vgpu-opencl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - pocl-cuda 7.1.*
  - ocl-icd
  - opencl-headers
