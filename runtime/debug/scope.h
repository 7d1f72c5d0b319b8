// Names and memory as one thread sees them, from one of its frames.
#pragma once

#include "runtime/debug/symbols.h"

namespace vgpu::debug {

/// It is valid until the launch moves. Once the thread's block has ended, what is global remains.
/// All of it throws Error for what is not there.
class Scope {
public:
  Scope(const Symbols& symbols, const Thread& thread, unsigned frame = 0);
  Scope(const Scope&) = delete;

  const Symbols& symbols() const { return symbols_; }
  /// Null if the thread is not running.
  const vm::Frame* frame() const;

  /// A register, a variable of the source or the PTX, a buffer, or a built-in such as
  /// `threadIdx.x`.
  Value lookUp(std::string_view name) const;
  Value registerValue(std::string_view name) const { return findRegister(name).value(); }
  /// A variable of the PTX or a buffer.
  std::optional<Value> findMemory(std::string_view name) const;
  /// Those of the source that are in scope.
  std::vector<const SourceVariable*> variables() const;
  Value valueOf(const SourceVariable& variable) const;

  vm::MemoryView memory() const;
  std::vector<std::byte> read(vm::Place place, uint64_t size) const;
  /// Of a scalar.
  uint64_t bitsOf(const Value& value) const;
  std::string textOf(const Value& value, char letter = 0) const;

private:
  std::optional<Value> findBuiltIn(std::string_view name) const;
  std::optional<Value> findRegister(std::string_view name) const;
  Value inHome(const SourceVariable& variable, const SourceVariable::Home& home) const;
  std::optional<Value> asPassed(const SourceVariable& variable) const;
  Value locate(const SourceVariable& variable) const;
  const ptx::Function& function() const;
  uint32_t instruction() const;
  [[noreturn]] void failUnknown(std::string_view name) const;

  const Symbols& symbols_;
  Thread thread_;
  std::optional<vm::WarpView> warp_;
  unsigned frame_;
  mutable std::optional<std::vector<vm::Frame>> stack_;
};

} // namespace vgpu::debug
