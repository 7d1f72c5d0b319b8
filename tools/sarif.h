// Findings in SARIF 2.1.0, which code review tools show beside the source.
#pragma once

#include "runtime/report.h"

namespace vgpu::tools {

/// Files under the current folder get relative names.
rt::Json sarifOf(const rt::Json& report);

} // namespace vgpu::tools
