// The text of a module's sources, end to end, and the way from an offset to a line and a caret.
#pragma once

#include "frontend/module.h"

#include <mutex>

namespace vgpu::ptx {

class SourceText {
public:
  /// Drops byte-order marks and trailing NULs. Throws Error for text that is too long or UTF-16.
  explicit SourceText(std::vector<Source> sources);

  std::string_view all() const { return text_; }
  std::string_view operator[](Range range) const {
    return all().substr(range.offset, range.length);
  }
  /// Where each source lies.
  std::span<const Range> extents() const { return extents_; }

  Position position(Range range) const;
  std::string_view lineAt(Range range, uint32_t reach) const;
  std::string render(const Diagnostic& diagnostic) const;

private:
  std::string text_;
  std::vector<std::string> names_;
  std::vector<Range> extents_;
  mutable std::once_flag linesCounted_;
  mutable std::vector<uint32_t> lineStarts_;
};

} // namespace vgpu::ptx
