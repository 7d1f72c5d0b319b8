// What the names in one launch stand for.
#pragma once

#include "runtime/debug/dwarf.h"
#include "runtime/debug/location.h"
#include "vm/debug/stepper.h"

namespace vgpu::debug {

/// Memory that is the same for every function: a buffer, a kernel's parameter, or a global,
/// constant or shared variable.
struct NamedMemory {
  std::string name;   ///< As in the source.
  std::string symbol; ///< As in the PTX.
  Value value;
};

/// Scopes may each have a register of one name. This is the last that is used by that instruction.
std::optional<uint32_t> registerNamed(const ptx::Function& function, std::string_view name,
                                      uint32_t instruction);

class Symbols {
public:
  /// `buffers` are those whose types the caller knows.
  Symbols(const vm::Stepper& stepper, std::vector<NamedMemory> buffers)
      : stepper_(stepper), buffers_(std::move(buffers)) {}

  const vm::Stepper& stepper() const { return stepper_; }
  const vm::Launch& launch() const { return stepper_.launch(); }
  const vm::Program& program() const { return *launch().kernel->program; }
  const ptx::Module& module() const { return launch().kernel->image->module(); }
  /// The kernel and all that it may call, in the order of their text.
  std::vector<const ptx::Function*> functions() const;
  Location locate(const ptx::Instruction& instruction) const;

  struct Lines {
    bool known = false;
    /// In a `-G` build, the first instruction after those that fetch the parameters.
    uint32_t bodyStart = 0;
  };
  const Lines& linesOf(const ptx::Function& function) const;
  using Labels = decltype(ptx::DebugData::labels);
  const Labels& labelsOf(const ptx::Function& function) const;
  const std::vector<SourceVariable>& variablesOf(const ptx::Function& function) const;
  /// One that is declared as mere bits is a float if an instruction takes it for one.
  TypePtr typeOfRegister(const ptx::Function& function, uint32_t index) const;
  /// Compilers declare arrays as bytes, so their elements are a guess.
  TypePtr typeOfVariable(const ptx::Variable& variable, uint64_t size) const;
  /// What the kernel most often reads or writes there, of the types that suit the alignment.
  TypePtr likelyElement(ptx::Space space, uint64_t alignment = 8) const;

  const std::vector<NamedMemory>& namedMemory() const;
  /// Such as "buffer 'x'+16", or empty.
  std::string nameAddress(vm::Place place) const;

private:
  ptx::DebugData debugData(const ptx::Function& function) const;
  void addVariable(const ptx::Variable& variable, vm::Place place, uint64_t size) const;
  void addShared(const ptx::Variable& variable) const;
  void addBuffers() const;

  const vm::Stepper& stepper_;
  std::vector<NamedMemory> buffers_;
  mutable std::optional<std::vector<NamedMemory>> named_;
  mutable std::map<const ptx::Function*, Lines> lines_;
  mutable std::map<const ptx::Function*, Labels> labels_;
  mutable std::map<const ptx::Function*, std::vector<SourceVariable>> variables_;
  mutable std::map<const ptx::Register*, TypePtr> registerTypes_;
};

} // namespace vgpu::debug
