// Where a user wants to stop. The list can outlast a launch.
#pragma once

#include "runtime/debug/expression.h"

namespace vgpu::debug {

/// A line of the source or the PTX, a function, or a label.
class CodePlace {
public:
  /// A bare number is a line of the file that `here` is in.
  CodePlace(std::string_view written, const Location& here);

  /// The instructions of a launch at which threads arrive there. There may be none.
  std::vector<const ptx::Instruction*> resolve(const Symbols& symbols) const;
  std::string text() const;

private:
  void resolveName(const Symbols& symbols, const ptx::Function& function,
                   std::vector<const ptx::Instruction*>& found) const;

  std::string name_; // Of a file, if there is a line.
  uint32_t line_ = 0;
};

/// Bytes of memory, as one thread sees them.
struct WatchedMemory {
  enum class Trigger : uint8_t { Change, Read, Access };

  Trigger trigger;
  std::string expression;
  TypePtr type;
  vm::Place place;
  Thread owner;
};

struct Breakpoint {
  void setCondition(std::string_view text);

  uint32_t number = 0;
  /// It has one of these two.
  std::optional<CodePlace> code;
  std::optional<WatchedMemory> memory;

  std::string conditionText;
  Expression condition; ///< May be null.
  bool enabled = true, temporary = false;
  uint64_t hits = 0;
  uint64_t ignored = 0; ///< So many more hits will not stop.
};

class Breakpoints {
public:
  Breakpoint& add(CodePlace place, std::string_view condition);
  Breakpoint& addWatch(const Scope& scope, const Thread& owner, WatchedMemory::Trigger trigger,
                       std::string_view expression, std::string_view condition);
  /// Throws Error if none has the number.
  Breakpoint& at(uint32_t number);
  void remove(uint32_t number) { all.erase(at(number).number); }

  std::map<uint32_t, Breakpoint> all;

private:
  Breakpoint& add(Breakpoint breakpoint, std::string_view condition);

  uint32_t last_ = 0;
};

} // namespace vgpu::debug
