#include "vm/compile/lowering.h"

#include "vm/instruction_set.h"
#include "vm/windows.h"

#include <algorithm>
#include <numeric>

namespace vgpu::vm {
namespace {

using Kind = ptx::Operand::Kind;
using ptx::Space;

/// More than any launch can have; it only keeps the sums below from overflowing.
constexpr uint64_t kMaxStaticSharedBytes = 1 << 20;

Width widthFor(ptx::Type type) {
  return type == ptx::Type::Pred ? Width::Predicate
         : bitsOf(type) > 32     ? Width::Wide
                                 : Width::Narrow;
}

Width widthFor(const Transfer& transfer) {
  return transfer.bytes == 8 ? Width::Wide : Width::Narrow;
}

Width widthFor(ptx::Special special) {
  using enum ptx::Special;
  if (special == IsExplicitCluster)
    return Width::Predicate;
  const bool wide = special == Clock64 || special == Globaltimer || special == Gridid ||
                    special == CurrentGraphExec;
  return wide ? Width::Wide : Width::Narrow;
}

void markRegisters(const ptx::Operand& operand, std::vector<bool>& marks) {
  if (operand.kind == Kind::Register)
    marks[operand.index] = true;
  for (const ptx::Operand& element : operand.elements)
    markRegisters(element, marks);
}

const ptx::Variable& variableOf(const ptx::Operand& operand, const ptx::Function& function,
                                const Image& image) {
  return operand.kind == Kind::Variable ? function.variables[operand.index]
                                        : image.module().variables()[operand.index];
}

} // namespace

void Emitter::lanes(const LaneKernel& kernel, const ptx::Instruction& instruction,
                    const LaneOptions& options) {
  Values sources;
  for (const ptx::Operand& operand : std::span(instruction.operands).subspan(1))
    if (operand.present())
      sources.push_back(value(operand));
  lanes(kernel, value(instruction.operands[0]), sources, options);
}

Value Emitter::compute(const LaneKernel& kernel, const Values& sources,
                       const LaneOptions& options) {
  const Value result = temporary(kernel.result);
  lanes(kernel, result, sources, options);
  return result;
}

uint32_t Unit::routineFor(uint32_t function) {
  const auto [entry, added] = routineOfFunction.try_emplace(function, routines.size());
  if (added)
    routines.push_back({.function = &image.module().function(function)});
  return entry->second;
}

void Unit::fail(ptx::Range range, const std::string& code, const std::string& message,
                bool unsupported) const {
  const ptx::Diagnostic diagnostic{
      code, message, range, {"kernel '" + kernel.function->name + "' needs it"}};
  throw ptx::Error(image.module().render(diagnostic), {diagnostic}, unsupported);
}

Lowering::Lowering(Unit& unit, Routine& routine)
    : unit_(unit), routine_(routine), function_(*routine.function),
      registers_(function_.registers.size()), variables_(function_.variables.size()) {}

void Lowering::run() {
  block_ = newBlock();
  enterFunction();
  // Shared variables lie in the order of their declarations, on which a cast to a vector may rely.
  std::map<uint32_t, const ptx::Variable*> shared;
  const auto note = [&](const ptx::Operand& operand) {
    if (operand.kind == Kind::Label)
      blockAt(operand.index);
    if (operand.kind != Kind::Variable && operand.kind != Kind::ModuleVariable)
      return;
    const ptx::Variable& variable = variableOf(operand, function_, unit_.image);
    if (variable.space == Space::Shared && variable.size > 0)
      shared[variable.range.offset] = &variable;
  };
  for (const ptx::Instruction& instruction : function_.body)
    for (const ptx::Operand& operand : instruction.operands) {
      note(operand);
      std::ranges::for_each(operand.elements, note);
    }
  for (const auto [place, variable] : shared)
    locateShared(*variable);

  for (uint32_t index = 0; index <= function_.body.size(); ++index) {
    guard_ = {};
    if (const auto label = labels_.find(index); label != labels_.end())
      endBlock({.kind = StepKind::Jump, .targets = {label->second}}, label->second);
    if (index < function_.body.size())
      lower(function_.body[index]);
  }
  leaveFunction();
  append({.kind = StepKind::Exit});
  if (unit_.build == Build::Inspectable) {
    routine_.pinned = registers_;
    routine_.frame = {.base = frame_, .variables = variables_};
  }
}

void Lowering::lower(const ptx::Instruction& instruction) {
  instruction_ = &instruction;
  if (instruction.form == ptx::Instruction::kUnsupported)
    unit_.fail(instruction.range, "unsupported", ptx::whyUnsupported(instruction), true);
  ptx::Operand plain = instruction.guard;
  guardNegated_ = std::exchange(plain.negated, false);
  if (unit_.build != Build::Fast)
    append({.kind = StepKind::Mark,
            .sources = plain.present() ? Values{value(plain)} : Values{},
            .guardNegated = guardNegated_,
            .live = ~uint64_t{0}}); // A debugger may make threads wait before any instruction.
  if (plain.present()) {
    // A copy, since the instruction may write its own guard.
    const Value copy = temporary(Width::Predicate);
    move(copy, value(plain));
    guard_ = copy;
  }
  definition(instruction.form).decode(instruction, *this);
}

void Lowering::unsupported(const std::string& what) {
  unit_.fail(instruction_->range, "unsupported", "vgpu does not support " + what, true);
}

Value Lowering::named(Width width) {
  const Value value = temporary(width);
  named_.resize(routine_.values.size());
  named_[value.id] = true;
  return value;
}

Value Lowering::carry() { return carry_ ? carry_ : carry_ = named(Width::Predicate); }

Value Lowering::constant(Width width, uint64_t bits) {
  bits = width == Width::Predicate ? bits != 0
         : width == Width::Narrow  ? static_cast<uint32_t>(bits)
                                   : bits;
  Value& known = constants_[{width, bits}];
  return known ? known : known = routine_.constant(width, bits);
}

std::optional<uint64_t> Lowering::literal(const ptx::Operand& operand) {
  if (operand.kind == Kind::Immediate)
    return operand.value;
  if (operand.kind != Kind::Register)
    return std::nullopt;
  const auto note = [&](const ptx::Operand& written, std::optional<uint64_t> bits) {
    if (written.kind == Kind::Register && !literals_.try_emplace(written.index, bits).second)
      literals_[written.index].reset();
  };
  if (literals_.empty())
    for (const ptx::Instruction& instruction : function_.body)
      for (const ptx::Operand& result : instruction.operands) {
        if (!result.written)
          continue;
        const bool sets = instruction.opcode() == "mov" && !instruction.guard.present() &&
                          instruction.operands[1].kind == Kind::Immediate;
        note(result, sets ? std::optional(instruction.operands[1].value) : std::nullopt);
        for (const ptx::Operand& element : result.elements)
          note(element, std::nullopt);
      }
  return literals_[operand.index];
}

Values Lowering::values(const ptx::Operand& operand) {
  if (operand.kind == Kind::List) {
    Values all;
    for (const ptx::Operand& element : operand.elements)
      std::ranges::copy(values(element), std::back_inserter(all));
    return all;
  }
  if (operand.kind == Kind::Register && !operand.negated) {
    const ptx::Type type = function_.registers[operand.index].type;
    Values& parts = registers_[operand.index];
    while (parts.size() < (type == ptx::Type::B128 ? 2 : 1))
      parts.push_back(named(widthFor(type)));
    return parts;
  }
  if (operand.type == ptx::Type::B128 && operand.kind != Kind::Address)
    return {value(operand),
            operand.kind == Kind::Immediate ? constant(Width::Wide, 0) : temporary(Width::Wide)};
  return {value(operand)};
}

Value Lowering::value(const ptx::Operand& operand) {
  if (operand.negated) {
    ptx::Operand plain = operand;
    plain.negated = false;
    const Value source = value(plain);
    if (widthOf(source) != Width::Predicate)
      return source;
    const Value result = temporary(Width::Predicate);
    append(notStep(result, source));
    return result;
  }
  switch (operand.kind) {
  case Kind::Absent:
  case Kind::Sink:
    return temporary(widthFor(operand.type));
  case Kind::Register:
  case Kind::List:
    return values(operand).at(0);
  case Kind::Immediate:
    return constant(widthFor(operand.type), operand.value);
  case Kind::Special:
    return special(operand);
  case Kind::Variable:
  case Kind::ModuleVariable:
    return sum(locate(operand));
  case Kind::Function:
    return constant(Width::Wide, Image::addressOfFunction(operand.index));
  case Kind::Address:
    return sum(address(operand, instruction_->space()));
  case Kind::Label:
    break;
  }
  unsupported("a label as a value");
}

Value Lowering::special(const ptx::Operand& operand) {
  const auto which = static_cast<ptx::Special>(operand.index);
  const Value result = temporary(widthFor(which));
  append({.kind = StepKind::Special,
          .results = {result},
          .offset = static_cast<int64_t>(operand.value),
          .special = which});
  return result;
}

Address Lowering::locateShared(const ptx::Variable& variable) {
  const bool dynamic = variable.size == 0;
  const Value origin = temporary(Width::Wide);
  append({.kind = StepKind::SharedOrigin, .results = {origin}, .offset = dynamic});
  if (dynamic) {
    unit_.dynamicSharedAlignment = std::max(unit_.dynamicSharedAlignment, variable.alignment);
    return {Space::Shared, origin};
  }
  const uint64_t free = alignUp(kSharedBase + unit_.sharedBytes, variable.alignment) - kSharedBase;
  const auto [entry, added] = unit_.sharedOffsets.try_emplace(&variable, free);
  if (added)
    unit_.sharedBytes = free + variable.size;
  if (unit_.sharedBytes > kMaxStaticSharedBytes)
    unit_.fail(variable.range, "too-large",
               "'" + variable.name + "' does not fit in a block's shared memory");
  return {Space::Shared, origin, entry->second};
}

Address Lowering::locate(const ptx::Operand& operand) {
  const Image& image = unit_.image;
  const bool own = operand.kind == Kind::Variable;
  const ptx::Variable& variable = variableOf(operand, function_, image);
  Address address{variable.space};
  if (variable.space == Space::Shared)
    address = locateShared(variable);
  else if (own)
    address = variables_[operand.index];
  else if (const uint64_t placed = image.addressOf(operand.index); placed != 0)
    address.base = constant(
        Width::Wide, variable.space == Space::Const ? placed - image.constants().address : placed);
  else if (variable.linkage == ptx::Linkage::Extern)
    unit_.fail(operand.range, "undefined", "no module defines '" + variable.name + "'");
  else
    unsupported("a module's variable in the " + std::string(nameOf(variable.space)) + " space");
  address.offset = static_cast<int64_t>(address.offset + operand.value);
  return address;
}

Address Lowering::address(const ptx::Operand& operand, Space space) {
  const ptx::Operand& base = operand.elements.at(0);
  Address address{space};
  if (base.kind == Kind::Variable || base.kind == Kind::ModuleVariable)
    address = locate(base);
  else
    address.base = base.kind == Kind::Immediate ? constant(Width::Wide, base.value) : value(base);
  address.offset = static_cast<int64_t>(address.offset + operand.value);
  return address;
}

Value Lowering::sum(const Address& address) {
  const auto offset = static_cast<uint64_t>(address.offset);
  Value result = adapt(address.base, Width::Wide);
  if (offset == 0)
    return result;
  append(addWideStep(temporary(Width::Wide), result, constant(Width::Wide, offset)));
  result = routine_.blocks[block_].steps.back().results[0];
  // A short address wraps at 32 bits.
  return adapt(adapt(result, widthOf(address.base)), Width::Wide);
}

Value Lowering::windowOf(Space space) {
  switch (space) {
  case Space::Shared:
  case Space::SharedCluster:
    return constant(Width::Wide, kSharedWindow);
  case Space::Local:
    return constant(Width::Wide, kLocalWindow);
  case Space::Param:
    return constant(Width::Wide, kParamWindow);
  case Space::Const:
    return constant(Width::Wide, unit_.image.constants().address);
  default:
    return constant(Width::Wide, 0);
  }
}

Value Lowering::adapt(Value value, Width width) {
  if (widthOf(value) == width)
    return value;
  if (const auto bits = routine_[value].constant)
    return constant(width, *bits);
  const Value result = temporary(width);
  append(convertStep(width, widthOf(value), false, result, value));
  return result;
}

void Lowering::append(Step step) {
  step.origin = instruction_;
  routine_.blocks[block_].steps.push_back(std::move(step));
}

/// A step without effects needs no branch around it: it runs anyway, and a select keeps the result.
void Lowering::appendPure(Step step) {
  const Value result = step.results[0];
  if (!guard_ || !isNamed(result)) {
    append(std::move(step));
    return;
  }
  const Value fresh = step.results[0] = temporary(widthOf(result));
  append(std::move(step));
  append(selectStep(widthOf(result), result, guardNegated_ ? result : fresh,
                    guardNegated_ ? fresh : result, guard_));
}

void Lowering::appendGuarded(Step step) {
  step.guard = guard_;
  step.guardNegated = guardNegated_;
  step.partial =
      guard_ && std::ranges::any_of(step.results, [&](Value result) { return isNamed(result); });
  append(std::move(step));
}

void Lowering::move(Value result, Value source) {
  appendPure(convertStep(widthOf(result), widthOf(source), false, result, source));
}

void Lowering::lanes(const LaneKernel& kernel, Value result, const Values& sources,
                     const LaneOptions& options) {
  if (sources.size() != kernel.arity)
    throw std::logic_error("'" + instruction_->name + "' is decoded with the wrong operands");
  Step step{.kernel = &kernel, .options = options};
  for (size_t index = 0; index < sources.size(); ++index)
    step.sources.push_back(adapt(sources[index], kernel.sources[index]));
  const Value direct = widthOf(result) == kernel.result ? result : temporary(kernel.result);
  step.results = {direct};
  appendPure(std::move(step));
  if (direct != result)
    appendPure(convertStep(widthOf(result), kernel.result, kernel.signedResult, result, direct));
}

void Lowering::warps(WarpFunction function, const Values& results, const Values& sources,
                     const WarpOptions& options) {
  Step step{.kind = StepKind::Warps, .results = results, .sources = sources};
  if (options.members)
    step.sources.push_back(adapt(options.members, Width::Narrow));
  step.warps = std::make_shared<WarpStep>(
      WarpStep{std::move(function), static_cast<bool>(options.members), options.ordered});
  appendGuarded(std::move(step));
}

unsigned Lowering::unusedBytesOfLoad() {
  if (read_.empty()) {
    read_.resize(function_.registers.size() + 1);
    for (const ptx::Operand& result : function_.results)
      markRegisters(result, read_);
    for (const ptx::Instruction& instruction : function_.body)
      for (const ptx::Operand& operand : instruction.operands)
        if (!operand.written)
          markRegisters(operand, read_);
  }
  const auto& elements = instruction_->operands[0].elements;
  const auto last = std::find_if(elements.rbegin(), elements.rend(), [&](const auto& element) {
    return element.kind == Kind::Register && read_[element.index];
  });
  return last == elements.rend() ? 0 : (last - elements.rbegin()) * bytesOf(instruction_->type());
}

void Lowering::load(const Transfer& transfer, const Address& from, const Values& results) {
  // The engine may write one result before it has read every lane's address.
  Values loaded = results;
  for (Value& result : loaded)
    if (widthOf(result) != widthFor(transfer) || result == from.base)
      result = temporary(widthFor(transfer));
  Step step = loadStep(transfer, from, loaded);
  if (instruction_ && instruction_->vectorLength() > 1)
    step.unusedBytes = unusedBytesOfLoad();
  appendGuarded(std::move(step));
  for (size_t index = 0; index < results.size(); ++index)
    if (loaded[index] != results[index])
      move(results[index], loaded[index]);
}

void Lowering::store(const Transfer& transfer, const Address& to, const Values& sources) {
  Values stored = sources;
  for (Value& source : stored)
    source = adapt(source, widthFor(transfer));
  appendGuarded(storeStep(transfer, to, stored));
}

void Lowering::atomic(const AtomicOperation& operation, unsigned bytes, const Address& at,
                      Value result, const Values& operands) {
  const Transfer transfer{static_cast<uint8_t>(bytes), 1, Strength::Strong};
  Step step = storeStep(transfer, at, {});
  for (const Value operand : operands)
    step.sources.push_back(adapt(operand, widthFor(transfer)));
  step.kind = StepKind::Atomic;
  step.atomic = &operation;
  const Value old = result ? temporary(widthFor(transfer)) : Value{};
  if (result)
    step.results = {old};
  appendGuarded(std::move(step));
  if (result)
    move(result, old);
}

void Lowering::barrier(BarrierKind kind, Value result, const Values& sources) {
  appendGuarded({.kind = StepKind::Barrier, .sources = sources, .barrier = kind});
  if (result)
    appendPure({.kind = StepKind::BarrierResult, .results = {result}});
}

uint32_t Lowering::newBlock() {
  routine_.blocks.emplace_back();
  return routine_.blocks.size() - 1;
}

uint32_t Lowering::blockAt(uint32_t instruction) {
  const auto found = labels_.find(instruction);
  return found != labels_.end() ? found->second : labels_[instruction] = newBlock();
}

void Lowering::endBlock(Step last, uint32_t next) {
  append(std::move(last));
  block_ = next;
}

void Lowering::branch(const ptx::Operand& label) {
  underGuard(
      [&] { endBlock({.kind = StepKind::Jump, .targets = {blockAt(label.index)}}, newBlock()); });
}

void Lowering::branchByIndex(Value index, const ptx::Operand& labels) {
  underGuard([&] {
    Step step{.kind = StepKind::Switch, .sources = {index}};
    for (const ptx::Operand& label : labels.elements) {
      step.keys.push_back(step.keys.size());
      step.targets.push_back(blockAt(label.index));
    }
    endBlock(std::move(step), newBlock());
  });
}

void Lowering::exitThread() {
  underGuard([&] { endBlock({.kind = StepKind::Exit}, newBlock()); });
}

void Lowering::leaveFunction() {
  if (function_.kernel)
    exitThread();
  else
    underGuard([&] { returnToCaller(); });
}

} // namespace vgpu::vm
