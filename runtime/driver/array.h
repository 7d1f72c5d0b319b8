// A CUDA array, as far as copies need to know it.
#pragma once

#include "runtime/driver/platform.h"
#include "runtime/transfer.h"

namespace vgpu::driver {

class Array : public Object {
public:
  using Handle = CUarray;

  rt::Rows rows;  ///< The texels, which stay in place while the array lives.
  rt::Box extent; ///< At least 1 in each direction. Layers and faces count as depth.
  unsigned elementBytes = 1;
};

} // namespace vgpu::driver
