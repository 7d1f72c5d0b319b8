name: vgpu-pycuda
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.12.*
  - pycuda 2025.1.*
