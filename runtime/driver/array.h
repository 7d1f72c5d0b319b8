// CUDA arrays. Their texels lie row by row in device memory.
#pragma once

#include "runtime/driver/formats.h"
#include "runtime/driver/platform.h"
#include "runtime/transfer.h"

namespace vgpu::driver {

class Array : public Object {
public:
  using Handle = CUarray;

  rt::Rows rows;  ///< The texels, which stay in place while the array lives.
  rt::Box extent; ///< At least 1 in each direction. Layers and faces count as depth.
  unsigned elementBytes = 1;

  CUDA_ARRAY3D_DESCRIPTOR description{.Format = CU_AD_FORMAT_UNSIGNED_INT8};
  vm::Level level; ///< The same texels, as kernels find them.
  rt::Lease memory;
  bool isLevel = false; ///< Of a mipmapped array.
};

class MipmappedArray : public Object {
public:
  using Handle = CUmipmappedArray;

  std::vector<std::shared_ptr<Array>> levels;
};

vm::Geometry geometryOf(const CUDA_ARRAY3D_DESCRIPTOR& description);
/// An attribute of the current device.
size_t limitOf(CUdevice_attribute attribute);

} // namespace vgpu::driver
