// Puts the VM's problems into the user's terms.
#pragma once

#include "vgpu/analysis.h"
#include "vm/check/problem.h"

namespace vgpu::vm {
struct Kernel;
}

namespace vgpu::rt {

FindingSite siteOf(const vm::Kernel& kernel, const vm::check::Witness& witness);
Finding findingOf(const vm::Kernel& kernel, const vm::check::Problem& problem);

/// Fills in the text of a finding that has no line of PTX to show.
void addPlainText(Finding& finding);

} // namespace vgpu::rt
