#include "runtime/debug/dwarf.h"

#include "runtime/module.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/DebugInfo/DWARF/LowLevel/DWARFExpression.h>
#include <llvm/Support/MemoryBuffer.h>

#include <algorithm>

namespace vgpu::debug {
namespace {

using namespace llvm::dwarf;
using llvm::DWARFDie;
using Home = SourceVariable::Home;
using NumberKind = ElementType::Kind;

constexpr uint8_t kAddressBytes = 8;
/// Bounds the work that DWARF which refers to itself can cause.
constexpr unsigned kDeepest = 64, kMostTypeParts = 10'000;

struct Sections {
  explicit Sections(ptx::DebugData assembled) : data(std::move(assembled)) {
    for (const auto& [name, bytes] : data.sections)
      buffers[name.substr(1)] = llvm::MemoryBuffer::getMemBuffer(bytes, name, false);
    context = llvm::DWARFContext::create(buffers, kAddressBytes, /*isLittleEndian=*/true,
                                         llvm::consumeError, llvm::consumeError);
  }

  ptx::DebugData data;
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> buffers;
  std::unique_ptr<llvm::DWARFContext> context;
};

std::string nameOf(DWARFDie die) { return llvm::StringRef(die.getShortName()).str(); }

DWARFDie typeEntryOf(DWARFDie die) {
  const auto type = die.findRecursively(DW_AT_type);
  return type ? die.getAttributeValueAsReferencedDie(*type) : DWARFDie();
}

llvm::DWARFExpression expressionIn(llvm::ArrayRef<uint8_t> bytes) {
  return {llvm::DataExtractor(bytes, /*IsLittleEndian=*/true, kAddressBytes), kAddressBytes};
}

/// The address classes of NVIDIA's "PTX Writer's Guide to Interoperability".
ptx::Space spaceOf(DWARFDie pointer) {
  switch (toUnsigned(pointer.find(DW_AT_address_class), 0)) {
  case 4:
    return ptx::Space::Const;
  case 6:
    return ptx::Space::Local;
  case 8:
    return ptx::Space::Shared;
  default:
    return ptx::Space::Generic;
  }
}

uint64_t offsetOfMember(DWARFDie member) {
  const auto location = member.find(DW_AT_data_member_location);
  if (const auto block = toBlock(location))
    for (const auto& operation : expressionIn(*block))
      if (!operation.isError() && operation.getCode() == DW_OP_plus_uconst)
        return operation.getRawOperand(0);
  return toUnsigned(location, 0);
}

class TypeReader {
public:
  explicit TypeReader(std::shared_ptr<const Sections> sections) : sections_(std::move(sections)) {}

  TypePtr read(DWARFDie die, unsigned depth = 0) {
    if (!die || depth > kDeepest || ++parts_ > kMostTypeParts)
      return std::make_shared<Type>(Type{.name = "void"});
    switch (die.getTag()) {
    case DW_TAG_base_type:
    case DW_TAG_enumeration_type:
      return scalar(die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
      return pointer(die);
    case DW_TAG_array_type:
      return array(die, depth);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
      return structure(die, depth);
    default: // A typedef or a qualifier.
      return read(typeEntryOf(die), depth + 1);
    }
  }

private:
  static TypePtr scalar(DWARFDie die) {
    const uint64_t encoding = toUnsigned(die.find(DW_AT_encoding), DW_ATE_signed);
    const uint64_t size = toUnsigned(die.find(DW_AT_byte_size), 0);
    if (size > sizeof(uint64_t) || !std::has_single_bit(size))
      return arrayOf(integerType(1, false), size);
    const bool isSigned = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
    Type type = *numberType({encoding == DW_ATE_float && size > 1 ? NumberKind::Float
                             : isSigned                           ? NumberKind::Signed
                                                                  : NumberKind::Unsigned,
                             static_cast<unsigned>(size)},
                            nameOf(die));
    if (encoding == DW_ATE_boolean)
      type.kind = Type::Kind::Bool;
    else if (encoding == DW_ATE_signed_char || encoding == DW_ATE_unsigned_char)
      type.kind = Type::Kind::Character;
    return std::make_shared<Type>(std::move(type));
  }

  TypePtr pointer(DWARFDie die) const {
    DWARFDie named = typeEntryOf(die);
    for (unsigned hop = 0; named && nameOf(named).empty() && hop < kDeepest; ++hop)
      named = typeEntryOf(named);
    Type type = *pointerTo(std::make_shared<Type>(Type{.name = named ? nameOf(named) : "void"}),
                           spaceOf(die));
    type.kind = die.getTag() == DW_TAG_pointer_type ? Type::Kind::Pointer : Type::Kind::Reference;
    type.target = [sections = sections_, die] {
      return TypeReader(sections).read(typeEntryOf(die));
    };
    return std::make_shared<Type>(std::move(type));
  }

  TypePtr array(DWARFDie die, unsigned depth) {
    TypePtr type = read(typeEntryOf(die), depth + 1);
    for (const DWARFDie axis : llvm::reverse(die.children())) {
      const auto last = toUnsigned(axis.find(DW_AT_upper_bound));
      type = arrayOf(type, last ? *last + 1 : toUnsigned(axis.find(DW_AT_count), 0));
    }
    return type;
  }

  TypePtr structure(DWARFDie die, unsigned depth) {
    const std::string name = nameOf(die);
    if (name == "__half" || name == "__nv_bfloat16")
      return numberType({name == "__half" ? NumberKind::Float : NumberKind::BFloat, 2}, name);
    Type type{Type::Kind::Struct, name, toUnsigned(die.find(DW_AT_byte_size), 0)};
    for (const DWARFDie member : die.children()) {
      const bool isData = member.getTag() == DW_TAG_member || member.getTag() == DW_TAG_inheritance;
      // nvcc writes a base class as a member with such a name.
      const std::string memberName = nameOf(member).starts_with("__b_") ? "" : nameOf(member);
      if (isData && !member.find({DW_AT_declaration, DW_AT_bit_size}))
        type.members.push_back(
            {memberName, offsetOfMember(member), read(typeEntryOf(member), depth + 1)});
    }
    return std::make_shared<Type>(std::move(type));
  }

  std::shared_ptr<const Sections> sections_;
  unsigned parts_ = 0;
};

/// A register's number is its name, with the first character in the highest byte.
std::string registerName(uint64_t number) {
  std::string name;
  for (; number != 0; number >>= 8)
    name.insert(name.begin(), static_cast<char>(number));
  return name;
}

class VariableReader {
public:
  explicit VariableReader(ptx::DebugData data)
      : sections_(std::make_shared<Sections>(std::move(data))) {}

  std::vector<SourceVariable> run() && {
    for (const auto& unit : sections_->context->compile_units())
      if (const DWARFDie root = unit->getUnitDIE(/*ExtractUnitDIEOnly=*/false))
        readScope(root, std::nullopt, 0);
    std::ranges::stable_partition(variables_, [](const SourceVariable& each) {
      return each.role == SourceVariable::Role::Global;
    });
    return std::move(variables_);
  }

private:
  /// Nothing unless both addresses are labels of the function.
  std::optional<Stretch> between(uint64_t low, uint64_t high) const {
    const ptx::DebugData& data = sections_->data;
    const auto begin = data.labels.find(data.symbolAt(low));
    const auto end = data.labels.find(data.symbolAt(high));
    if (begin == data.labels.end() || end == data.labels.end())
      return std::nullopt;
    return Stretch{begin->second, end->second};
  }

  /// `scope` is nothing outside the function.
  void readScope(DWARFDie parent, std::optional<Stretch> scope, unsigned depth) {
    if (depth > kDeepest)
      return;
    for (const DWARFDie die : parent.children()) {
      const Tag tag = die.getTag();
      const std::optional<Stretch> own =
          between(toAddress(die.find(DW_AT_low_pc), 0), toAddress(die.find(DW_AT_high_pc), 0));
      if (tag == DW_TAG_variable || (tag == DW_TAG_formal_parameter && scope))
        readVariable(die, scope);
      else if (own || tag == DW_TAG_namespace || (tag == DW_TAG_lexical_block && scope))
        readScope(die, own ? own : scope, depth + 1);
    }
  }

  void readVariable(DWARFDie die, std::optional<Stretch> scope) {
    using enum SourceVariable::Role;
    const bool isParameter =
        die.getTag() == DW_TAG_formal_parameter && die.getParent().getTag() == DW_TAG_subprogram;
    SourceVariable variable{rt::plainName(nameOf(die)),
                            !scope        ? Global
                            : isParameter ? Parameter
                                          : Local,
                            TypeReader(sections_).read(typeEntryOf(die)),
                            scope.value_or(Stretch{})};
    if (const auto constant = die.find(DW_AT_const_value); constant && !toBlock(constant))
      variable.homes.push_back({Home::Kind::Constant, "", constant->getRawUValue()});
    for (const auto& [range, bytes] : llvm::expectedToOptional(die.getLocations(DW_AT_location))
                                          .value_or(llvm::DWARFLocationExpressionsVector())) {
      std::optional<Home> home = homeIn(bytes);
      const std::optional<Stretch> stretch =
          range ? between(range->LowPC, range->HighPC) : Stretch{};
      if (home && stretch) {
        home->stretch = *stretch;
        variable.homes.push_back(std::move(*home));
      }
    }
    if (!variable.name.empty())
      variables_.push_back(std::move(variable));
  }

  std::optional<Home> homeIn(llvm::ArrayRef<uint8_t> bytes) const {
    std::optional<Home> home;
    for (const auto& operation : expressionIn(bytes)) {
      if (operation.isError())
        return std::nullopt;
      const uint8_t code = operation.getCode();
      const uint64_t operand = operation.getNumOperands() > 0 ? operation.getRawOperand(0) : 0;
      if (code == DW_OP_addr)
        home = {Home::Kind::AtSymbol, std::string(sections_->data.symbolAt(operand))};
      else if (code == DW_OP_regx)
        home = {Home::Kind::Register, registerName(operand)};
      else if (code == DW_OP_bregx)
        home = {Home::Kind::AtRegister, registerName(operand), operation.getRawOperand(1)};
      else if (code == DW_OP_constu || code == DW_OP_consts)
        home = {Home::Kind::Constant, "", operand};
      else if (code == DW_OP_plus_uconst && home)
        home->offset += operand;
      else if (code != DW_OP_stack_value || !home || home->kind != Home::Kind::Constant)
        return std::nullopt;
    }
    return home;
  }

  std::shared_ptr<const Sections> sections_;
  std::vector<SourceVariable> variables_;
};

} // namespace

std::vector<SourceVariable> readVariables(ptx::DebugData data) {
  return VariableReader(std::move(data)).run();
}

} // namespace vgpu::debug
