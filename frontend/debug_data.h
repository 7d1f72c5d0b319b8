// A source's `.section` data, assembled into the bytes that a reader of DWARF takes.
#pragma once

#include "frontend/outline.h"

#include <map>
#include <span>

namespace vgpu::ptx {

struct DebugData {
  /// PTX has no addresses, so the address of symbol n, counted from 1, is n shifted by this much.
  static constexpr unsigned kSymbolShift = 32;

  std::map<std::string, std::string> sections; ///< By name, such as ".debug_info".
  std::vector<std::string> symbols;
  /// The labels of one function, each with its index into Function::body.
  std::map<std::string, uint32_t, std::less<>> labels;

  /// Empty if no symbol has the address.
  std::string_view symbolAt(uint64_t address) const;
};

/// Throws Error.
DebugData readDebugData(const SourceText& text, Range function,
                        std::span<const SectionOutline> sections);

} // namespace vgpu::ptx
