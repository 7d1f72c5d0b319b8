name: vgpu-sycl
channels:
  - conda-forge
  - nodefaults
dependencies:
  - dpcpp_impl_linux-64 2025.3.*
  - dpcpp-cpp-rt
