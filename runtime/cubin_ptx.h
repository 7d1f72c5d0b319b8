// The PTX that a cubin holds when it is built with line information.
#pragma once

#include "runtime/elf_file.h"

namespace vgpu::rt {

/// One text for each part that was linked into it. ptxas blanks the `.loc` and `.file` directives;
/// they are put back as far as the cubin's line tables tell them.
std::vector<std::string> embeddedPtx(const ElfFile& cubin);

} // namespace vgpu::rt
