// From PTX functions to routines: the Emitter that instructions' decoders talk to.
#pragma once

#include "vm/compile/routine.h"
#include "vm/image.h"

#include <deque>
#include <map>
#include <utility>

namespace vgpu::vm {

/// What the functions of one kernel share while they are lowered.
struct Unit {
  const Image& image;
  const Kernel& kernel;
  Build build;
  /// The kernel is first. A function is added when it is first called, and lowered later.
  std::deque<Routine> routines;
  std::map<uint32_t, uint32_t> routineOfFunction;
  std::map<const ptx::Variable*, uint32_t> sharedOffsets;
  uint64_t sharedBytes = 0;
  uint32_t dynamicSharedAlignment = 16;
  uint32_t callSites = 0;
  bool fences = false;

  uint32_t routineFor(uint32_t function);
  [[noreturn]] void fail(ptx::Range range, const std::string& code, const std::string& message,
                         bool unsupported = false) const;
};

/// Where a caller finds a function's results and parameters in the function's frame. Before them
/// lies the number of the call site to return to.
struct Signature {
  struct Place {
    uint64_t offset, size;
  };
  std::vector<Place> results, parameters;
  uint64_t end = 8;

  explicit Signature(const ptx::Function& function);
};

class Lowering final : public Emitter {
public:
  Lowering(Unit& unit, Routine& routine);
  void run();

  Value value(const ptx::Operand& operand) override;
  Values values(const ptx::Operand& operand) override;
  std::optional<uint64_t> literal(const ptx::Operand& operand) override;
  Value constant(Width width, uint64_t bits) override;
  Value temporary(Width width) override { return routine_.temporary(width); }
  Value carry() override;
  Width widthOf(Value value) const override { return routine_[value].width; }
  using Emitter::lanes;
  void lanes(const LaneKernel& kernel, Value result, const Values& sources,
             const LaneOptions& options) override;
  void warps(WarpFunction function, const Values& results, const Values& sources,
             const WarpOptions& options) override;
  [[noreturn]] void unsupported(const std::string& what) override;
  void move(Value result, Value source) override;
  Address address(const ptx::Operand& operand, ptx::Space space) override;
  Value windowOf(ptx::Space space) override;
  uint64_t constantBytes() const override { return unit_.image.constantBytes(); }
  void load(const Transfer& transfer, const Address& from, const Values& results) override;
  void store(const Transfer& transfer, const Address& to, const Values& sources) override;
  void atomic(const AtomicOperation& operation, unsigned bytes, const Address& at, Value result,
              const Values& operands) override;
  void fence() override { unit_.fences = true; }
  void barrier(BarrierKind kind, Value result, const Values& sources) override;
  void branch(const ptx::Operand& label) override;
  void branchByIndex(Value index, const ptx::Operand& labels) override;
  void call(const ptx::Instruction& instruction) override;
  void leaveFunction() override;
  void exitThread() override;
  Value stackTop() override { return stackTop_; }
  void setStackTop(Value top) override;

private:
  void lower(const ptx::Instruction& instruction);
  Value named(Width width);
  bool isNamed(Value value) const { return value.id < named_.size() && named_[value.id]; }
  unsigned unusedBytesOfLoad();
  Value special(const ptx::Operand& operand);
  Address locate(const ptx::Operand& variable);
  Address locateShared(const ptx::Variable& variable);
  Value sum(const Address& address);
  Value adapt(Value value, Width width);
  void append(Step step);
  void appendPure(Step step);
  void appendGuarded(Step step);

  uint32_t newBlock();
  uint32_t blockAt(uint32_t instruction);
  void endBlock(Step last, uint32_t next);
  template <class Body> void underGuard(Body body);

  // In calls.cpp.
  void enterFunction();
  void callDirectly(uint32_t function, const ptx::Instruction& instruction);
  void callThrough(Value pointer, const ptx::Instruction& instruction);
  void callHost(const HostFunction& function, const ptx::Instruction& instruction);
  void returnToCaller();
  void reserveStack(Value base, uint64_t bytes);
  uint64_t sizeOf(const ptx::Operand& argument) const;
  Values readWords(const ptx::Operand& argument);
  void writeWords(const ptx::Operand& argument, const Values& words);
  Values loadWords(Address from, uint64_t bytes);
  void storeWords(Address to, const Values& words);

  Unit& unit_;
  Routine& routine_;
  const ptx::Function& function_;
  const ptx::Instruction* instruction_ = nullptr;
  Value guard_;
  bool guardNegated_ = false;
  uint32_t block_ = 0;
  std::map<uint32_t, uint32_t> labels_;
  std::vector<Values> registers_;
  std::vector<bool> named_;        // The values that outlive an instruction.
  std::vector<Address> variables_; // Those in the frame or among the kernel's parameters.
  std::map<std::pair<Width, uint64_t>, Value> constants_;
  std::map<uint32_t, std::optional<uint64_t>> literals_; // By register, once one is asked for.
  std::vector<bool> read_;                               // By register, once a vector is loaded.
  Value carry_, frame_, stackTop_;
};

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

template <class Body> void Lowering::underGuard(Body body) {
  if (!guard_) {
    body();
    return;
  }
  const uint32_t taken = newBlock();
  const uint32_t after = newBlock();
  endBlock({.kind = StepKind::Branch,
            .sources = {std::exchange(guard_, {})},
            .targets = {guardNegated_ ? after : taken, guardNegated_ ? taken : after}},
           taken);
  body();
  endBlock({.kind = StepKind::Jump, .targets = {after}}, after);
}

} // namespace vgpu::vm
