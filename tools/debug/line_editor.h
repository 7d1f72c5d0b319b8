// Reads commands from a terminal, with history and completion.
#pragma once

#include <histedit.h>

#include <memory>
#include <optional>
#include <string>

namespace vgpu::tools {

class LineEditor {
public:
  LineEditor();

  /// Gives nothing at the end of input. Ctrl-C drops the line so far, and starts another.
  std::optional<std::string> read();

private:
  std::unique_ptr<History, decltype(&history_end)> history_;
  std::unique_ptr<EditLine, decltype(&el_end)> editor_;
};

} // namespace vgpu::tools
