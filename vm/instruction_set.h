// All families' forms in one table.
#pragma once

#include "vm/isa/family.h"

namespace vgpu::vm {

const std::vector<Family>& families();
/// What ptx::Module::parse needs.
const ptx::FormTable& formTable();
/// By ptx::Instruction::form.
const Definition& definition(uint32_t form);

} // namespace vgpu::vm
