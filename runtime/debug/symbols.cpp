#include "runtime/debug/symbols.h"

#include "runtime/module.h"
#include "runtime/status.h"

#include <llvm/ADT/StringRef.h>

#include <algorithm>

namespace vgpu::debug {
namespace {

using ptx::Space;

Space withoutCluster(Space space) { return space == Space::SharedCluster ? Space::Shared : space; }

std::string withOffset(const std::string& name, uint64_t offset) {
  return offset == 0 ? name : rt::text(name, "+", offset);
}

template <class Use> void forEachRegister(const std::vector<ptx::Operand>& operands, Use& use) {
  for (const ptx::Operand& operand : operands) {
    if (operand.kind == ptx::Operand::Kind::Register)
      use(operand);
    forEachRegister(operand.elements, use);
  }
}

} // namespace

std::optional<uint32_t> registerNamed(const ptx::Function& function, std::string_view name,
                                      uint32_t instruction) {
  const std::vector<ptx::Register>& all = function.registers;
  const auto first = std::ranges::find(all, name, &ptx::Register::name);
  if (first == all.end())
    return std::nullopt;
  uint32_t index = first - all.begin();
  if (std::ranges::count(all, name, &ptx::Register::name) == 1)
    return index;
  auto choose = [&](const ptx::Operand& operand) {
    index = all[operand.index].name == name ? operand.index : index;
  };
  for (const ptx::Instruction& each : std::span(function.body).first(instruction + 1))
    forEachRegister(each.operands, choose);
  return index;
}

std::vector<const ptx::Function*> Symbols::functions() const {
  std::vector<const ptx::Function*> all;
  for (const auto& [function, layout] : program().frames)
    all.push_back(function);
  std::ranges::sort(all, {}, [](const ptx::Function* each) { return each->range.offset; });
  return all;
}

Location Symbols::locate(const ptx::Instruction& instruction) const {
  return locationOf(module(), functionOf(program(), instruction), instruction);
}

const Symbols::Lines& Symbols::linesOf(const ptx::Function& function) const {
  const auto [entry, added] = lines_.try_emplace(&function);
  if (!added)
    return entry->second;
  const std::vector<ptx::Instruction>& body = function.body;
  Lines& lines = entry->second;
  lines.known = std::ranges::any_of(body, [](const auto& each) { return each.source.line != 0; });
  if (!function.debug)
    return lines;
  // The instructions that fetch parameters have the function's own line, with no column.
  const auto start = std::ranges::find_if(
      body, [](const ptx::Instruction& each) { return each.source.column != 0; });
  lines.bodyStart = start == body.end() ? 0 : start - body.begin();
  return lines;
}

ptx::DebugData Symbols::debugData(const ptx::Function& function) const {
  try {
    return module().debugData(function);
  } catch (const ptx::Error& error) {
    throw rt::Failure(error);
  }
}

const Symbols::Labels& Symbols::labelsOf(const ptx::Function& function) const {
  if (labels_.try_emplace(&function).second)
    labels_[&function] = debugData(function).labels;
  return labels_[&function];
}

const std::vector<SourceVariable>& Symbols::variablesOf(const ptx::Function& function) const {
  // Malformed data is told of once, and after that the PTX's own names still work.
  if (variables_.try_emplace(&function).second && function.debug)
    variables_[&function] = readVariables(debugData(function));
  return variables_[&function];
}

TypePtr Symbols::typeOfRegister(const ptx::Function& function, uint32_t index) const {
  TypePtr& known = registerTypes_[&function.registers[index]];
  if (known)
    return known;
  ptx::Type type = function.registers[index].type;
  auto refine = [&](const ptx::Operand& operand) {
    if (operand.index == index && isBits(type) && isFloat(operand.type) &&
        bitsOf(operand.type) == bitsOf(type))
      type = operand.type;
  };
  for (const ptx::Instruction& instruction : function.body)
    forEachRegister(instruction.operands, refine);
  return known = typeFor(type);
}

TypePtr Symbols::likelyElement(Space space, uint64_t alignment) const {
  std::map<ptx::Type, unsigned> votes;
  for (const Space wanted : {withoutCluster(space), Space::Generic}) {
    for (const vm::Step& step : program().steps)
      if (step.accessesMemory() && withoutCluster(step.space) == wanted && step.origin &&
          !step.origin->types.empty() && bytesOf(step.origin->type()) <= alignment)
        ++votes[step.origin->type()];
    if (!votes.empty())
      return typeFor(
          std::ranges::max_element(votes, {}, &decltype(votes)::value_type::second)->first);
  }
  return integerType(std::min<uint64_t>(alignment, 4), false);
}

TypePtr Symbols::typeOfVariable(const ptx::Variable& variable, uint64_t size) const {
  TypePtr element = typeFor(variable.type);
  if (variable.type == ptx::Type::B8)
    element = likelyElement(variable.space, std::min<uint64_t>(variable.alignment, size & -size));
  return size == element->size ? element : arrayOf(element, size / element->size);
}

void Symbols::addVariable(const ptx::Variable& variable, vm::Place place, uint64_t size) const {
  const std::string plain = rt::plainName(variable.name);
  llvm::StringRef name = plain;
  if (place.space == Space::Param) {
    name = variable.name;
    name.consume_front(launch().kernel->function->name + "_");
  } else if (name.contains("::")) {
    name = name.rsplit("::").second;
  }
  named_->push_back(
      {name.str(), variable.name, {typeOfVariable(variable, std::max<uint64_t>(size, 1)), place}});
}

void Symbols::addShared(const ptx::Variable& variable) const {
  const std::vector<vm::SharedArray>& arrays = program().sharedArrays;
  const auto placed = std::ranges::find(arrays, variable.name, &vm::SharedArray::name);
  if (placed != arrays.end())
    addVariable(variable, {Space::Shared, static_cast<uint64_t>(vm::kSharedBase + placed->offset)},
                variable.size);
  else if (variable.size == 0 && launch().dynamicSharedBytes > 0)
    addVariable(variable, {Space::Shared, vm::kSharedBase + program().staticSharedBytes},
                launch().dynamicSharedBytes);
}

/// Those that the API has named, and that the kernel's arguments lead into.
void Symbols::addBuffers() const {
  const launch::ArrayView words{{ElementType::Kind::Unsigned, sizeof(uint64_t)},
                                launch().parameters};
  for (size_t index = 0; index < words.size(); ++index) {
    const auto region = stepper_.executor().machine.memory().find(words.bits(index));
    llvm::StringRef name = region ? region->name : llvm::StringRef();
    if (!name.consume_front("buffer '") || !name.consume_back("'") ||
        std::ranges::count(*named_, name.str(), &NamedMemory::name) > 0)
      continue;
    const TypePtr element = likelyElement(Space::Global);
    named_->push_back({name.str(),
                       name.str(),
                       {arrayOf(element, region->size / element->size),
                        vm::Place{Space::Global, region->address}}});
  }
}

const std::vector<NamedMemory>& Symbols::namedMemory() const {
  if (named_)
    return *named_;
  named_ = buffers_;
  addBuffers();
  for (const auto& [variable, offset] : launch().kernel->parameters)
    addVariable(*variable, {Space::Param, vm::kKernelParamBase + offset}, variable->size);
  for (const ptx::Function* function : functions())
    for (const ptx::Variable& variable : function->variables)
      if (variable.space == Space::Shared)
        addShared(variable);

  const vm::Image& image = *launch().kernel->image;
  for (uint32_t index = 0; index < module().variables().size(); ++index) {
    const ptx::Variable& variable = module().variables()[index];
    const uint64_t origin = variable.space == Space::Const ? image.constants().address : 0;
    if (variable.space == Space::Shared)
      addShared(variable);
    else if (image.addressOf(index) != 0)
      addVariable(variable, {variable.space, image.addressOf(index) - origin}, variable.size);
  }
  return *named_;
}

std::string Symbols::nameAddress(vm::Place place) const {
  const Space space = withoutCluster(place.space);
  if (space == Space::Global) {
    const auto region = stepper_.executor().machine.memory().find(place.address);
    if (!region)
      return "";
    return withOffset(region->name.empty() ? "allocation" : region->name,
                      place.address - region->address);
  }
  const uint64_t address = place.address & (space == Space::Shared ? vm::kSharedOffsetMask : ~0U);
  for (const auto& [name, symbol, value] : namedMemory())
    if (value.place->space == space && address - value.place->address < value.type->size)
      return withOffset(rt::text(nameOf(space), " '", name, "'"), address - value.place->address);
  return rt::text(nameOf(space), " ", hex(address));
}

} // namespace vgpu::debug
