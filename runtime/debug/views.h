// What the debugger shows of a launch that has stopped. Each text is whole lines.
#pragma once

#include "runtime/debug/session.h"

namespace vgpu::debug {

/// The thread and the frame that commands are about.
struct Focus : Thread {
  unsigned frame = 0;
};

/// Each is read once.
class SourceFiles {
public:
  /// Empty if there is no source, or it cannot be read.
  const std::vector<std::string>& linesOf(const Location& location);

private:
  std::map<std::string, std::vector<std::string>> files_;
};

class Views {
public:
  Views(const Session& session, const Focus& focus, SourceFiles& sources)
      : session_(session), symbols_(session.symbols()), focus_(focus), sources_(sources) {}

  Scope scope() const { return {symbols_, focus_, focus_.frame}; }
  /// Throws Error if the thread is not running.
  vm::Frame frame() const;

  // In code_views.cpp.
  std::string launch() const;
  /// The thread, and which lanes of its warp are with it.
  std::string thread() const;
  /// Such as "saxpy at saxpy.cu:5".
  std::string place() const;
  /// The line of source, and the instruction if that is wanted or there is no source.
  std::string line(bool withInstruction) const;
  std::string callStack() const;
  /// Lines of the source from `first` on. Empty if there is no source.
  std::string source(uint32_t first, uint32_t count) const;
  /// So many instructions on each side of the current one.
  std::string instructions(uint32_t reach) const;

  // In state_views.cpp.
  std::string value(std::string_view expression, char letter) const;
  std::string acrossWarp(std::string_view expression, char letter) const;
  std::string memory(vm::Place place, uint64_t count, const TypePtr& unit, char letter) const;
  std::string registers() const;
  std::string variables(SourceVariable::Role role) const;
  std::string namedMemory() const;
  std::string masks() const;
  std::string warps() const;
  std::string blocks() const;
  std::string barriers() const;

private:
  std::string describe(const vm::Position& position) const;
  std::string instructionLine(const ptx::Instruction& instruction, bool current) const;

  const Session& session_;
  const Symbols& symbols_;
  const Focus& focus_;
  SourceFiles& sources_;
};

/// Such as "0-3, 7".
std::string rangesOf(uint32_t mask);

} // namespace vgpu::debug
