name: vgpu-torch
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python 3.12.*
  - pytorch 2.13.* cpu_generic*
  - numpy
