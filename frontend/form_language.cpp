#include "frontend/form_language.h"

#include <llvm/ADT/StringExtras.h>

namespace vgpu::ptx {
namespace {

using llvm::StringRef;

/// Splits at the separators that lie outside braces and brackets.
std::vector<StringRef> splitOutermost(StringRef text, char separator) {
  std::vector<StringRef> parts;
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; !text.empty() && at <= text.size(); ++at) {
    const char c = at < text.size() ? text[at] : separator;
    depth += c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
    if (c == separator && depth == 0) {
      parts.push_back(text.slice(start, at).trim());
      start = at + 1;
    }
  }
  return parts;
}

/// "a{b,c}" gives "ab" and "ac".
void expand(const std::string& head, StringRef text, std::vector<std::string>& words) {
  const auto [before, rest] = text.split('{');
  if (rest.empty())
    return words.push_back(head + before.str());
  const auto [choices, after] = rest.split('}');
  for (const StringRef choice : llvm::split(choices, ','))
    expand(head + before.str() + choice.trim().str(), after, words);
}

Place readPlace(StringRef text) {
  Place place;
  place.optional = text.consume_back("?");
  expand("", text, place.choices);
  return place;
}

void readType(StringRef name, Role& role) {
  role.doubled = name == "W";
  if (name == "T" || name == "W" ||
      (name.starts_with("T") && !name.drop_front().getAsInteger(10, role.typePosition)))
    return;
  role.fixedType = typeNamed(name);
  if (!role.fixedType)
    throw std::logic_error("a form names the unknown type '" + name.str() + "'");
}

void readMarks(StringRef& text, Role& role) {
  const auto marks = {std::pair{"=", &role.written},
                      {"&", &role.symbol},
                      {"#", &role.literal},
                      {"_", &role.sink},
                      {"+", &role.wider},
                      {".sel", &role.selector},
                      {"?", &role.optional}};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (const auto& [mark, flag] : marks)
      *flag |= text.consume_front(mark);
    if (text.starts_with("!") || text.starts_with("-")) {
      role.negation = text.front();
      text = text.drop_front();
    } else if (text.consume_front("/")) {
      role.count = Role::Count::Parts;
    } else if (text.consume_front("*V")) {
      role.count = Role::Count::Vector;
    } else if (text.consume_front("*")) {
      role.count = text.consumeInteger(10, role.length) ? Role::Count::Any : Role::Count::Fixed;
    }
  }
}

std::vector<Role> readRoles(StringRef text);

void readBrackets(StringRef inside, Role& role) {
  if (inside == "a" || inside.consume_front("a:")) {
    role.kind = Role::Kind::Address;
    role.space = inside == "generic" ? Space::Generic : spaceNamed(inside);
  } else {
    role.kind = Role::Kind::Handle;
    role.parts = readRoles(inside);
  }
}

Role readRole(StringRef text) {
  Role role;
  role.optional = text.consume_back("?");
  if (text == "label" || text == "labels") {
    role.kind = text == "label" ? Role::Kind::Label : Role::Kind::Labels;
  } else if (text == "call") {
    role.kind = Role::Kind::Call;
  } else if (text.consume_front("[") && text.consume_back("]")) {
    readBrackets(text, role);
  } else {
    readMarks(text, role);
    const StringRef type = text.take_while(llvm::isAlnum);
    readType(type, role);
    text = text.drop_front(type.size());
    readMarks(text, role);
    if (!text.empty())
      throw std::logic_error("a form's operand ends with '" + text.str() + "'");
  }
  return role;
}

std::vector<Role> readRoles(StringRef text) {
  std::vector<Role> roles;
  for (const StringRef operand : splitOutermost(text, ',')) {
    const auto [first, second] = operand.split('|');
    roles.push_back(readRole(first));
    if (second.empty())
      continue;
    Role& role = roles.emplace_back(readRole(second));
    role.afterBar = role.written = role.sink = role.optional = true;
  }
  return roles;
}

bool isPartOfName(const Place& place) {
  static constexpr StringRef kWords =
      "lo hi wide full l r p to idx warp proxy pack cvt fractional range level grad async reduce "
      "bulk tensor prefetch commit_group wait_group wait_all "
      "mbarrier arrive arrive_drop init inval test_wait try_wait pending_count load store a b c d "
      "expect_tx complete_tx parity mma mma_async fence replace cp_fenceproxy";
  return !place.optional && llvm::all_of(place.choices, [](StringRef choice) {
    return llvm::is_contained(llvm::split(kWords, ' '), choice);
  });
}

ReadForm readForm(const Form& form, uint32_t index) {
  ReadForm result{index, {}, readRoles(form.operands)};
  for (const StringRef place : splitOutermost(StringRef(form.pattern).split('.').second, '.'))
    result.places.push_back(readPlace(place));
  result.namePlaces = llvm::find_if_not(result.places, isPartOfName) - result.places.begin();
  return result;
}

} // namespace

Type Role::typeIn(const Instruction& instruction) const {
  const Type type = fixedType ? *fixedType : instruction.type(typePosition);
  if (!doubled)
    return type;
  return typeNamed(nameOf(type).front() + std::to_string(2 * bitsOf(type))).value();
}

std::span<const ReadForm> FormTable::Index::formsOf(std::string_view opcode) const {
  const auto found = opcodes.find(opcode);
  if (found == opcodes.end())
    return {};
  const Opcode& entry = found->second;
  std::call_once(entry.read, [&] {
    std::vector<ReadForm> list;
    list.reserve(entry.indices.size());
    for (const uint32_t index : entry.indices)
      list.push_back(readForm(forms[index], index));
    entry.forms = std::move(list);
  });
  return entry.forms;
}

FormTable::FormTable(std::vector<Form> forms) : index_(std::make_unique<Index>()) {
  index_->forms = std::move(forms);
  for (uint32_t index = 0; index < index_->forms.size(); ++index) {
    const StringRef pattern = index_->forms[index].pattern;
    for (const std::string& opcode : readPlace(pattern.split('.').first).choices)
      index_->opcodes[opcode].indices.push_back(index);
  }
}

FormTable::~FormTable() = default;

const std::vector<Form>& FormTable::forms() const { return index_->forms; }

} // namespace vgpu::ptx
