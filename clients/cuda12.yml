name: vgpu-cuda12
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cuda-version 12.9.*
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-profiler-api
  - gxx_linux-64 14.*
  - sysroot_linux-64 2.28.*
