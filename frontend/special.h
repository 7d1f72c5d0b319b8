// The names of the special registers.
#pragma once

#include "frontend/ir.h"

namespace vgpu::ptx {

struct SpecialName {
  std::string name; ///< Such as "%tid" or "%envreg3".
  Special special;
  Type type = Type::U32;
  uint32_t number = 0;

  bool hasComponents() const { return special <= Special::ClusterNctaid; }
};

const std::vector<SpecialName>& specialNames();

} // namespace vgpu::ptx
