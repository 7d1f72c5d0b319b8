#include "runtime/debug/scope.h"

#include "runtime/launch_file/input.h"
#include "runtime/module.h"
#include "runtime/status.h"

#include <algorithm>
#include <ranges>

namespace vgpu::debug {
namespace {

using Home = SourceVariable::Home;
using launch::badInput;
using rt::text;

/// More than is ever shown of one value.
constexpr uint64_t kMostShownBytes = 64 * 1024;

} // namespace

Scope::Scope(const Symbols& symbols, const Thread& thread, unsigned frame)
    : symbols_(symbols), thread_(thread),
      warp_(symbols.stepper().find(thread.warp.block, thread.warp.warp)), frame_(frame) {}

const vm::Frame* Scope::frame() const {
  if (!stack_)
    stack_ = warp_ ? warp_->callStack(thread_.lane) : std::vector<vm::Frame>();
  return frame_ < stack_->size() ? &(*stack_)[frame_] : nullptr;
}

const ptx::Function& Scope::function() const {
  return frame() ? *frame()->function : *symbols_.launch().kernel->function;
}

uint32_t Scope::instruction() const {
  return frame() ? frame()->instruction - function().body.data()
                 : symbols_.linesOf(function()).bodyStart;
}

vm::MemoryView Scope::memory() const {
  return {symbols_.stepper().executor(), warp_ ? &*warp_ : nullptr, thread_.lane};
}

std::optional<Value> Scope::findBuiltIn(std::string_view name) const {
  const vm::Launch& launch = symbols_.launch();
  const auto number = [](uint32_t value) { return Value{integerType(4, false), {}, value}; };
  if (name == "%laneid" || name == "$lane")
    return number(thread_.lane);
  if (name == "%warpid" || name == "$warp")
    return number(thread_.warp.warp);
  if (name == "warpSize")
    return number(vm::kWarpSize);

  const auto [vector, component] = llvm::StringRef(name).split('.');
  const size_t axis = component.size() == 1 ? llvm::StringRef("xyz").find(component) : 3;
  if (axis > 2)
    return std::nullopt;
  if (vector == "threadIdx" || vector == "%tid")
    return number(symbols_.stepper().shape().indexOf(thread_.number())[axis]);
  if (vector == "blockIdx" || vector == "%ctaid")
    return number(thread_.warp.block[axis]);
  if (vector == "blockDim" || vector == "%ntid")
    return number(launch.block[axis]);
  if (vector == "gridDim" || vector == "%nctaid")
    return number(launch.grid[axis]);
  return std::nullopt;
}

std::optional<Value> Scope::findRegister(std::string_view name) const {
  const ptx::Function& owner = function();
  const std::optional<uint32_t> index = registerNamed(owner, name, instruction());
  if (!index)
    return std::nullopt;
  if (!frame())
    throw badInput("the thread is not running, so it has no '{0}'", name);
  if (!frame()->hasRegisters)
    throw badInput("only the innermost call of a recursive function has its registers");
  return Value{
      symbols_.typeOfRegister(owner, *index), {}, warp_->registerOf(owner, *index, thread_.lane)};
}

std::optional<Value> Scope::findMemory(std::string_view name) const {
  for (const NamedMemory& each : symbols_.namedMemory())
    if (each.symbol == name)
      return each.value;
  for (uint32_t index = 0; frame() && index < function().variables.size(); ++index)
    if (const ptx::Variable& variable = function().variables[index];
        variable.name == name && variable.space != ptx::Space::Shared && variable.size > 0)
      return Value{symbols_.typeOfVariable(variable, variable.size),
                   warp_->placeOfVariable(*frame(), index, thread_.lane)};
  for (const NamedMemory& each : symbols_.namedMemory())
    if (each.name == name)
      return each.value;
  return std::nullopt;
}

std::vector<const SourceVariable*> Scope::variables() const {
  std::vector<const SourceVariable*> visible;
  for (const SourceVariable& variable : symbols_.variablesOf(function()))
    if (variable.scope.holds(instruction()))
      visible.push_back(&variable);
  return visible;
}

Value Scope::inHome(const SourceVariable& variable, const Home& home) const {
  const TypePtr& type = variable.type;
  const auto cut = [&](uint64_t bits) {
    if (!type->isScalar())
      throw badInput("the compiler has kept only part of '{0}'", variable.name);
    return Value{type, {}, bits & ~uint64_t{0} >> (64 - 8 * type->size)};
  };
  if (home.kind == Home::Kind::Constant)
    return cut(home.offset);
  const std::optional<Value> base =
      home.kind == Home::Kind::AtSymbol ? findMemory(home.name) : findRegister(home.name);
  if (!base)
    throw badInput("'{0}' is optimised out", variable.name);
  if (home.kind == Home::Kind::Register)
    return cut(base->bits);
  vm::Place place = base->place.value_or(vm::placeOf(ptx::Space::Generic, base->bits));
  place.address += home.offset;
  // An `extern __shared__` array has the length that the launch gives it.
  if (type->kind == Type::Kind::Array && type->size == 0 && type->target()->size > 0)
    return {arrayOf(type->target(), base->type->size / type->target()->size), place};
  return {type, place};
}

/// Until the prologue has fetched it, a parameter is not in its home but where the caller put it.
std::optional<Value> Scope::asPassed(const SourceVariable& variable) const {
  const ptx::Function& owner = function();
  if (instruction() >= symbols_.linesOf(owner).bodyStart)
    return std::nullopt;
  std::vector<const SourceVariable*> parameters = variables();
  std::erase_if(parameters, [](const SourceVariable* each) {
    return each->role != SourceVariable::Role::Parameter;
  });
  const size_t position = std::ranges::find(parameters, &variable) - parameters.begin();
  if (position == parameters.size())
    return std::nullopt;
  if (parameters.size() != owner.parameters.size() ||
      owner.parameters[position].kind != ptx::Operand::Kind::Variable)
    throw badInput("'{0}' has no value until the function's first statement", variable.name);
  return inHome(variable,
                {Home::Kind::AtSymbol, owner.variables[owner.parameters[position].index].name});
}

Value Scope::locate(const SourceVariable& variable) const {
  if (const std::optional<Value> passed = asPassed(variable))
    return *passed;
  const auto home = std::ranges::find_if(
      variable.homes, [&](const Home& each) { return each.stretch.holds(instruction()); });
  if (home == variable.homes.end())
    throw badInput(variable.homes.empty() ? "'{0}' is optimised out" : "'{0}' has no value here",
                   variable.name);
  return inHome(variable, *home);
}

Value Scope::valueOf(const SourceVariable& variable) const {
  Value value = locate(variable);
  if (value.type->kind != Type::Kind::Reference)
    return value;
  return {value.type->target(), vm::placeOf(value.type->space, bitsOf(value))};
}

Value Scope::lookUp(std::string_view name) const {
  if (const std::optional<Value> value = findBuiltIn(name))
    return *value;
  const std::vector<const SourceVariable*> visible = variables();
  for (const SourceVariable* variable : std::views::reverse(visible))
    if (variable->name == name || variable->name.ends_with(text("::", name)))
      return valueOf(*variable);
  // gdb writes registers with a dollar sign.
  if (const auto value =
          findRegister(name.starts_with('$') ? text("%", name.substr(1)) : std::string(name)))
    return *value;
  if (const std::optional<Value> value = findMemory(name))
    return *value;
  failUnknown(name);
}

void Scope::failUnknown(std::string_view name) const {
  const std::string owner = rt::plainName(function().name);
  if (name.starts_with('%'))
    throw Error(ErrorKind::NotFound, text("'", owner, "' uses no register '", name, "'"));
  std::vector<std::string> names;
  for (const SourceVariable* variable : variables())
    names.push_back(variable->name);
  for (const NamedMemory& each : symbols_.namedMemory())
    names.push_back(each.name);
  throw Error(ErrorKind::NotFound, text("nothing is called '", name, "' here in '", owner, "'",
                                        function().debug ? "" : ", which was built without -G",
                                        launch::suggest(name, names)));
}

std::vector<std::byte> Scope::read(vm::Place place, uint64_t size) const {
  // The last byte is tried first, so that a wild size is refused before any room is made for it.
  std::byte last{};
  const bool reaches =
      size == 0 || (size - 1 <= ~place.address &&
                    memory().read({place.space, place.address + size - 1}, {&last, 1}) &&
                    memory().read(place, {&last, 1}));
  std::vector<std::byte> bytes(reaches ? size : 0);
  if (reaches && memory().read(place, bytes))
    return bytes;
  const bool ofBlock = place.space == ptx::Space::Local || place.space == ptx::Space::Shared ||
                       place.space == ptx::Space::SharedCluster;
  if (ofBlock && !warp_)
    throw badInput("block {0} is not under way, so it has no {1} memory",
                   debug::textOf(thread_.warp.block), nameOf(place.space));
  throw badInput("cannot read {0} at {1} in {2} memory", launch::counted(size, "byte"),
                 hex(place.address), nameOf(place.space));
}

uint64_t Scope::bitsOf(const Value& value) const {
  if (!value.type->isScalar())
    throw badInput("a value of type '{0}' is not a number", value.type->name);
  if (!value.place)
    return value.bits;
  return launch::ArrayView{value.type->number, read(*value.place, value.type->size)}.bits(0);
}

std::string Scope::textOf(const Value& value, char letter) const {
  const Format format{letter, [&](vm::Place place) { return symbols_.nameAddress(place); }};
  if (!value.place)
    return debug::textOf(*value.type, std::as_bytes(std::span(&value.bits, 1)), format);
  return debug::textOf(*value.type, read(*value.place, std::min(value.type->size, kMostShownBytes)),
                       format);
}

} // namespace vgpu::debug
