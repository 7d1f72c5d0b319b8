#include "vm/check/pointers.h"

#include "vm/program.h"
#include "vm/windows.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Demangle/Demangle.h>

namespace vgpu::vm::check {
namespace {

using ptx::Instruction;
using ptx::Operand;
using ptx::Space;
using Kind = Operand::Kind;

std::string variableName(const char* space, const std::string& symbol) {
  const std::string whole = llvm::demangle(symbol);
  const size_t scope = whole.rfind("::");
  return space + (" variable '" + whole.substr(scope == std::string::npos ? 0 : scope + 2)) + "'";
}

/// What a register may hold.
struct Origin {
  enum class Sort : uint8_t { Literal, Number, Pointer, Mixed };

  Sort sort = Sort::Literal; ///< Also until anything else is known.
  const Array* array = nullptr;

  bool operator==(const Origin&) const = default;
  bool plain() const { return sort <= Sort::Number; }
};

constexpr Origin kNumber{Origin::Sort::Number}, kMixed{Origin::Sort::Mixed};

/// One or the other. A literal beside a pointer is a null pointer.
Origin either(Origin a, Origin b) {
  return a == Origin{} ? b : b == Origin{} || a == b ? a : kMixed;
}

Origin sum(Origin a, Origin b) {
  if (a.plain() == b.plain())
    return a.plain() ? either(a, b) : kMixed;
  return a.plain() ? b : a;
}

/// The result of an operation that makes no pointer, though it may keep a part of one.
Origin scrambled(Origin a, Origin b) { return a.plain() && b.plain() ? kNumber : kMixed; }

bool isOneOf(std::string_view opcode, std::initializer_list<std::string_view> choices) {
  return llvm::is_contained(choices, opcode);
}

const Operand* addressIn(const Instruction& instruction) {
  const auto found = std::ranges::find(instruction.operands, Kind::Address, &Operand::kind);
  return found == instruction.operands.end() ? nullptr : &*found;
}

/// The kernel, and all that it may call.
std::vector<const ptx::Function*> functionsOf(const Kernel& kernel) {
  const ptx::Module& module = kernel.image->module();
  std::vector functions{kernel.function};
  std::set<uint32_t> seen;
  const auto add = [&](uint32_t index) {
    const ptx::FunctionEntry& entry = module.functions()[index];
    if (entry.defined && !entry.kernel && seen.insert(index).second)
      functions.push_back(&module.function(index));
  };
  for (size_t next = 0; next < functions.size(); ++next)
    for (const Instruction& instruction : functions[next]->body) {
      if (instruction.opcode() != "call")
        continue;
      if (instruction.operands[1].kind == Kind::Function)
        add(instruction.operands[1].index);
      else
        std::ranges::for_each(module.addressTakenFunctions(), add);
    }
  return functions;
}

} // namespace

std::vector<Array> sharedArraysOf(const Launch& launch) {
  const Program& program = *launch.kernel->program;
  std::vector<Array> arrays;
  arrays.reserve(program.sharedArrays.size() + 1);
  for (const SharedArray& array : program.sharedArrays)
    arrays.push_back({Space::Shared, static_cast<uint64_t>(kSharedBase + array.offset), array.size,
                      variableName("shared", array.name)});
  if (launch.dynamicSharedBytes > 0)
    arrays.push_back({Space::Shared, kSharedBase + program.staticSharedBytes,
                      launch.dynamicSharedBytes, "the dynamic shared memory"});
  return arrays;
}

/// Follows the registers of one function.
class Pointers::Flow {
public:
  Flow(Pointers& all, const Launch& launch, const DeviceState& device,
       const ptx::Function& function)
      : all_(all), launch_(launch), device_(device), function_(function),
        shared_(sharedArraysOf(launch)), origins_(function.registers.size()),
        used_(function.registers.size()) {}

  void run() {
    for (const Operand& parameter : function_.parameters)
      assign(parameter, kMixed);
    for (const Instruction& instruction : function_.body) {
      for (const Operand& operand : instruction.operands)
        noteUse(operand);
      if (const std::optional<uint64_t> offset = frameOffset(instruction))
        frameOffsets_.insert(*offset);
    }
    // Compilers' output settles in two or three rounds.
    constexpr unsigned kMostRounds = 16;
    for (unsigned round = 0; std::exchange(changed_, false); ++round) {
      if (round == kMostRounds)
        std::ranges::fill(origins_, kMixed);
      for (const Instruction& instruction : function_.body)
        follow(instruction);
    }
    for (const Instruction& instruction : function_.body)
      record(instruction);
  }

private:
  Origin pointerTo(const Array& array) {
    const std::tuple key(array.space, array.begin, array.size);
    return {Origin::Sort::Pointer, &all_.arrays_.try_emplace(key, array).first->second};
  }

  Origin pointerInto(uint64_t address) {
    const std::shared_ptr<Buffer> buffer = device_.find(address);
    if (!buffer || !buffer->facts.whole)
      return kNumber;
    return pointerTo(
        {Space::Global, buffer->facts.address, buffer->facts.size, buffer->facts.name});
  }

  Origin sharedVariable(const ptx::Variable& variable) {
    if (variable.size == 0)
      return launch_.dynamicSharedBytes > 0 ? pointerTo(shared_.back()) : kMixed;
    const auto& arrays = launch_.kernel->program->sharedArrays;
    if (std::ranges::count(arrays, variable.name, &SharedArray::name) != 1)
      return kMixed;
    return pointerTo(
        shared_[std::ranges::find(arrays, variable.name, &SharedArray::name) - arrays.begin()]);
  }

  /// The variable at the start of a kernel's frame. LLVM puts all of its local arrays in it.
  const ptx::Variable* depot() const {
    const size_t first = function_.parameters.size();
    if (!function_.kernel || first == function_.variables.size())
      return nullptr;
    const ptx::Variable& variable = function_.variables[first];
    return variable.space == Space::Local && variable.alignment <= kLocalBase ? &variable : nullptr;
  }

  /// LLVM takes the address of each array in the depot by adding to the stack pointer.
  std::optional<uint64_t> frameOffset(const Instruction& instruction) const {
    const auto& operands = instruction.operands;
    if (instruction.opcode() != "add" || operands[1].kind != Kind::Register ||
        operands[2].kind != Kind::Immediate || !depot() || operands[2].value >= depot()->size ||
        !isOneOf(function_.registers[operands[1].index].name, {"%SP", "%SPL"}))
      return std::nullopt;
    return operands[2].value;
  }

  Origin localArray(uint64_t offset) {
    const auto next = frameOffsets_.upper_bound(offset);
    const uint64_t end = next == frameOffsets_.end() ? depot()->size : *next;
    return pointerTo({Space::Local, kLocalBase + offset, end - offset, "a local array"});
  }

  Origin variable(const Operand& operand) {
    const Image& image = *launch_.kernel->image;
    const bool own = operand.kind == Kind::Variable;
    const ptx::Variable& named =
        own ? function_.variables[operand.index] : image.module().variables()[operand.index];
    if (named.space == Space::Shared)
      return sharedVariable(named);
    if (&named == depot())
      return pointerTo({Space::Local, kLocalBase, named.size, "a local array"});
    if (own || named.size == 0)
      return kMixed;
    const uint64_t address = image.addressOf(operand.index);
    if (named.space == Space::Global)
      return pointerInto(address);
    return pointerTo({Space::Const, address - image.constants().address, named.size,
                      variableName("constant", named.name)});
  }

  // NOLINTNEXTLINE(misc-no-recursion): lists do not nest.
  Origin of(const Operand& operand) {
    Origin origin;
    switch (operand.kind) {
    case Kind::Register:
      return origins_[operand.index];
    case Kind::Variable:
    case Kind::ModuleVariable:
      return variable(operand);
    case Kind::List:
      for (const Operand& element : operand.elements)
        origin = scrambled(origin, of(element));
      return origin;
    case Kind::Immediate:
    case Kind::Absent:
      return origin;
    default:
      return kNumber;
    }
  }

  Origin parameter(const Operand& address, size_t element) {
    const Operand& base = address.elements[0];
    if (!function_.kernel || base.kind != Kind::Variable)
      return kNumber;
    const auto& parameters = launch_.kernel->parameters;
    const auto found =
        std::ranges::find(parameters, &function_.variables[base.index], &Parameter::variable);
    uint64_t value = 0;
    const uint64_t offset = address.value + base.value + element * sizeof value;
    if (found == parameters.end() || offset >= found->variable->size ||
        found->variable->size - offset < sizeof value)
      return kNumber;
    std::memcpy(&value, &launch_.parameters[found->offset + offset], sizeof value);
    return pointerInto(value);
  }

  Origin resultOf(const Instruction& instruction) {
    const std::string_view opcode = instruction.opcode();
    const auto& operands = instruction.operands;
    const auto source = [&](size_t index) { return of(operands[index]); };
    if (const std::optional<uint64_t> offset = frameOffset(instruction))
      return localArray(*offset);
    if (opcode == "cvta" || opcode == "mapa")
      return source(1).sort == Origin::Sort::Number ? kMixed : source(1);
    if (opcode == "mov" && operands[0].kind == Kind::Register)
      return source(1);
    if (opcode == "cvt" && source(1).array && source(1).array->space == Space::Shared)
      return source(1);
    if (opcode == "selp")
      return either(source(1), source(2));
    if (opcode == "add" || opcode == "or")
      return sum(source(1), source(2));
    if (opcode == "mad")
      return sum(scrambled(source(1), source(2)), source(3));
    // Any other subtrahend may be a pointer that came from memory.
    const bool byLiteral = operands.size() == 3 && operands[2].kind == Kind::Immediate;
    const bool aligns = byLiteral && (operands[2].value >> 16 & 0xffff) == 0xffff;
    if ((opcode == "sub" && byLiteral) || (opcode == "and" && aligns))
      return source(1);

    Origin result = kNumber;
    for (const Operand& operand : operands)
      if (!operand.written && !isOneOf(opcode, {"atom", "ld", "setp"}))
        result = scrambled(result, of(operand));
    return result;
  }

  void follow(const Instruction& instruction) {
    const auto& operands = instruction.operands;
    if (instruction.opcode() == "ld" && instruction.space() == Space::Param &&
        bitsOf(instruction.type()) == 64) {
      if (operands[0].kind != Kind::List)
        assign(operands[0], parameter(operands[1], 0));
      for (const auto [index, element] : llvm::enumerate(operands[0].elements))
        assign(element, parameter(operands[1], index));
      return;
    }
    const bool calls = instruction.opcode() == "call";
    for (const Operand& operand : operands)
      if (operand.written || (calls && &operand == operands.data())) {
        const Origin origin = calls ? kMixed : resultOf(instruction);
        assign(operand, origin);
        for (const Operand& element : operand.elements)
          assign(element, origin);
      }
  }

  void assign(const Operand& result, Origin origin) {
    if (result.kind != Kind::Register)
      return;
    Origin& held = origins_[result.index];
    const Origin joined = either(held, origin);
    changed_ |= std::exchange(held, joined) != joined;
  }

  // NOLINTNEXTLINE(misc-no-recursion): operands nest only a little.
  void noteUse(const Operand& operand) {
    if (operand.written)
      return;
    if (operand.kind == Kind::Register)
      used_[operand.index] = true;
    for (const Operand& element : operand.elements)
      noteUse(element);
  }

  void record(const Instruction& instruction) {
    const Operand* address = addressIn(instruction);
    if (!address)
      return;
    const std::string_view opcode = instruction.opcode();
    const Array* array = nullptr;
    if (isOneOf(opcode, {"ld", "ldu", "st", "atom", "red"}))
      array = all_.accesses_[&instruction] = of(address->elements[0]).array;
    const Operand& result = instruction.operands[0];
    if (opcode == "red" || (opcode == "atom" && result.kind != Kind::List &&
                            (result.kind != Kind::Register || !used_[result.index])))
      all_.dropped_.insert(&instruction);

    const bool writes =
        isOneOf(opcode, {"st", "atom", "red", "cp", "sust", "sured", "tensormap"}) ||
        instruction.has("store");
    if (!writes || (instruction.space() != Space::Global && instruction.space() != Space::Generic))
      return;
    if (!array)
      all_.writesAnywhere_ = true;
    else if (array->space == Space::Global)
      all_.written_.insert(array->begin);
  }

  Pointers& all_;
  const Launch& launch_;
  const DeviceState& device_;
  const ptx::Function& function_;
  const std::vector<Array> shared_;
  std::vector<Origin> origins_; // By register.
  std::vector<bool> used_;
  std::set<uint64_t> frameOffsets_;
  bool changed_ = true;
};

Pointers::Pointers(const Launch& launch, const DeviceState& device) {
  for (const ptx::Function* function : functionsOf(*launch.kernel))
    Flow(*this, launch, device, *function).run();
}

const Array* Pointers::arrayOf(const Instruction* access) const {
  const auto found = accesses_.find(access);
  return found == accesses_.end() ? nullptr : found->second;
}

} // namespace vgpu::vm::check
