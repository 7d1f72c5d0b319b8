#include "frontend/modifiers.h"

#include "frontend/reporter.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

namespace vgpu::ptx {
namespace {

// The commonest come first, as the first of equally near names is the one suggested.
constexpr std::string_view kOpcodes =
    "add sub mul mad mov ld st cvt cvta setp bra ret fma div rem and or xor not shl shr abs "
    "activemask addc alloca applypriority atom bar barrier bfe bfi bfind bmsk brev brkpt brx call "
    "clusterlaunchcontrol clz cnot copysign cos cp createpolicy discard dp2a dp4a elect ex2 exit "
    "fence fns getctarank griddepcontrol isspacep istypep ldmatrix ldu lg2 lop3 mad24 madc mapa "
    "match max mbarrier membar min mma movmatrix mul24 multimem nanosleep neg pmevent popc "
    "prefetch prefetchu prmt rcp red redux rsqrt sad selp set setmaxnreg shf shfl sin slct sqrt "
    "stackrestore stacksave stmatrix subc suld suq sured sust szext tanh tcgen05 tensormap testp "
    "tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 "
    "vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 wgmma wmma";

/// How the modifiers of sm_100 and later begin.
constexpr std::string_view kNewerModifiers =
    "e2m1 e2m3 e3m2 ue8m0 ue4m3 e4m3x4 e5m2x4 s2f6 f32x2 kind:: block_scale scale_vec:: "
    "cta_group:: b8x16 b6x16 b4x16 tile::gather4 tile::scatter4 im2col::w cp_mask "
    "swizzle_atomicity";

/// Modifiers of one of these classes keep their order: `cvt.f32.f16` is not `cvt.f16.f32`.
enum Class : uint8_t { Types, Spaces, Layouts, Unordered };

struct Modifier {
  std::string_view text;
  Class order;
};

std::vector<Modifier> modifiersOf(const Instruction& instruction) {
  std::vector<Modifier> list;
  for (const std::string_view text : instruction.modifiers())
    list.push_back({text, typeNamed(text)                  ? Types
                          : spaceNamed(text)               ? Spaces
                          : text == "row" || text == "col" ? Layouts
                                                           : Unordered});
  return list;
}

struct Misfit {
  std::vector<std::string_view> unplaced;
  std::vector<const Place*> unfilled;

  size_t size() const { return unplaced.size() + unfilled.size(); }
};

/// With `thorough` false, it stops at the first modifier that has no place.
Misfit misfitOf(const ReadForm& form, std::span<const Modifier> modifiers, bool thorough) {
  Misfit misfit;
  llvm::SmallVector<bool, 32> filled(form.places.size());
  std::array<size_t, Unordered + 1> earliest{};
  for (const Modifier& modifier : modifiers) {
    size_t at = earliest[modifier.order];
    while (at < filled.size() &&
           (filled[at] || !llvm::is_contained(form.places[at].choices, modifier.text)))
      ++at;
    const auto position = static_cast<size_t>(&modifier - modifiers.data());
    if (at == filled.size() || (at < form.namePlaces && at != position)) {
      misfit.unplaced.push_back(modifier.text);
      if (!thorough)
        return misfit;
      continue;
    }
    filled[at] = true;
    if (modifier.order != Unordered)
      earliest[modifier.order] = at;
  }
  for (size_t at = 0; at < filled.size(); ++at)
    if (!filled[at] && !form.places[at].optional)
      misfit.unfilled.push_back(&form.places[at]);
  return misfit;
}

void addNew(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const std::string& each : more)
    if (!llvm::is_contained(list, each))
      list.push_back(each);
}

std::string oneOf(const std::vector<std::string>& choices) {
  constexpr size_t kShown = 16;
  const auto shown = llvm::ArrayRef(choices).take_front(kShown);
  return (choices.size() > 1 ? "one of ." : ".") + llvm::join(shown, ", .") +
         (choices.size() > kShown ? ", ..." : "");
}

Diagnostic explainOpcode(const Instruction& instruction, Range range) {
  const auto opcodes = llvm::split(kOpcodes, ' ');
  const std::vector<std::string> known(opcodes.begin(), opcodes.end());
  const std::string_view opcode = instruction.opcode();
  return {"unknown-instruction",
          "unknown instruction " + quote(opcode) + didYouMean(opcode, known),
          {range.offset, static_cast<uint32_t>(opcode.size())}};
}

/// The range of a modifier and its dot, given the range of the name that it is a part of.
Range rangeWithin(const Instruction& instruction, std::string_view modifier, Range range) {
  if (range.length != instruction.name.size())
    return range;
  return {static_cast<uint32_t>(range.offset + (modifier.data() - instruction.name.data()) - 1),
          static_cast<uint32_t>(modifier.size() + 1)};
}

} // namespace

std::vector<const ReadForm*> formsNamed(const FormTable& table, const Instruction& instruction) {
  const std::vector<Modifier> modifiers = modifiersOf(instruction);
  std::vector<const ReadForm*> found;
  for (const ReadForm& form : table.index().formsOf(instruction.opcode()))
    if (misfitOf(form, modifiers, false).size() == 0)
      found.push_back(&form);
  return found;
}

Diagnostic explainName(const FormTable& table, const Instruction& instruction, Range range) {
  const std::span<const ReadForm> forms = table.index().formsOf(instruction.opcode());
  if (forms.empty())
    return explainOpcode(instruction, range);

  const std::vector<Modifier> modifiers = modifiersOf(instruction);
  std::optional<Misfit> nearest;
  std::string note;
  std::vector<std::string> wanted;
  std::vector<std::string> known;
  for (const ReadForm& form : forms) {
    for (const Place& place : form.places)
      addNew(known, place.choices);
    Misfit misfit = misfitOf(form, modifiers, true);
    if (!nearest || std::pair(misfit.unplaced.size(), misfit.size()) <
                        std::pair(nearest->unplaced.size(), nearest->size())) {
      nearest = misfit;
      note = "the nearest form is " + table.forms()[form.index].pattern;
      wanted.clear();
    }
    if (misfit.unplaced == nearest->unplaced && misfit.size() == nearest->size() &&
        !misfit.unfilled.empty())
      addNew(wanted, misfit.unfilled[0]->choices);
  }

  if (nearest->unplaced.empty())
    return {"missing-modifier", quote(instruction.name) + " needs " + oneOf(wanted), range, {note}};
  const auto isKnown = [&](std::string_view text) { return llvm::is_contained(known, text); };
  const auto unknown = llvm::find_if_not(nearest->unplaced, isKnown);
  const std::string_view culprit =
      unknown != nearest->unplaced.end() ? *unknown : nearest->unplaced[0];
  const std::string dotted = quote("." + std::string(culprit));
  const Range place = rangeWithin(instruction, culprit, range);
  const std::string expected = wanted.empty() ? "" : "; expected " + oneOf(wanted);
  if (isKnown(culprit))
    return {"bad-modifier",
            dotted + " does not go with the rest of " + quote(instruction.name) + expected,
            place,
            {note}};
  std::string hint = didYouMean(culprit, wanted, ".");
  hint = hint.empty() ? didYouMean(culprit, known, ".") : hint;
  return {"unknown-modifier",
          quote(instruction.opcode()) + " has no modifier " + dotted +
              (hint.empty() ? expected : hint),
          place};
}

bool isNewer(const Instruction& instruction, size_t operandCount) {
  for (const llvm::StringRef modifier : instruction.modifiers())
    for (const llvm::StringRef start : llvm::split(kNewerModifiers, ' '))
      if (modifier.starts_with(start))
        return true;
  const std::string_view opcode = instruction.opcode();
  const std::vector<Type>& types = instruction.types;
  const bool single = !types.empty() && types[0] == Type::F32;
  if (opcode == "ld" || opcode == "st")
    return instruction.has("bulk") || (instruction.has("async") && instruction.has("release")) ||
           (types.size() == 1 && bitsOf(types[0]) * instruction.vectorLength() == 256);
  if (opcode == "add" || opcode == "sub" || opcode == "fma")
    return single && types.size() == 2 && (types[1] == Type::F16 || types[1] == Type::BF16);
  if (opcode == "min" || opcode == "max")
    return single && operandCount == 4;
  if (opcode == "ldmatrix" || opcode == "stmatrix")
    return instruction.which({"m16n16", "m8n16", "m16n8"}).has_value();
  return opcode == "tcgen05" || opcode == "clusterlaunchcontrol" || (opcode == "redux" && single) ||
         (opcode == "cvt" && instruction.has("rs")) ||
         (opcode == "red" && instruction.has("async") && instruction.has("release"));
}

bool isOpcode(std::string_view opcode) {
  return llvm::is_contained(llvm::split(kOpcodes, ' '), llvm::StringRef(opcode));
}

} // namespace vgpu::ptx
