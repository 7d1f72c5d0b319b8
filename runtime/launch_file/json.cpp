#include "runtime/launch_file/json.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/ConvertUTF.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <set>

namespace vgpu::launch {
namespace {

using llvm::StringRef;

constexpr int kDeepestNesting = 64;

/// The length of the string that `text` starts with, or else 1.
size_t lengthToSkip(StringRef text) {
  if (text[0] != '"')
    return 1;
  size_t end = 1;
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

/// Turns Python's bare words for the numbers that JSON lacks into our strings for them.
std::string quoteNonFinite(StringRef text) {
  std::string quoted;
  while (!text.empty()) {
    if (text.consume_front("NaN")) {
      quoted += R"("nan")";
    } else if (text.consume_front("Infinity")) {
      quoted += R"("inf")";
    } else if (text.consume_front("-Infinity")) {
      quoted += R"("-inf")";
    } else {
      const size_t length = lengthToSkip(text);
      quoted += text.take_front(length);
      text = text.substr(length);
    }
  }
  return quoted;
}

/// Puts the entries of the outer `levels` on lines of their own.
std::string layOut(const Json& value, unsigned levels, const std::string& indent) {
  if (!value.is_structured() || value.empty())
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  const std::string inner = indent + "  ";
  std::vector<std::string> entries;
  for (const auto& entry : value.items())
    entries.push_back((value.is_object() ? layOut(entry.key(), 0, "") + ": " : "") +
                      layOut(entry.value(), levels ? levels - 1 : 0, inner));
  const std::string body = levels
                               ? "\n" + inner + llvm::join(entries, ",\n" + inner) + "\n" + indent
                               : llvm::join(entries, ", ");
  return value.is_object() ? "{" + body + "}" : "[" + body + "]";
}

std::string describe(const Json& value) {
  constexpr size_t kLongest = 40;
  if (value.is_structured())
    return value.is_array() ? "a list" : "an object";
  const std::string text = value.dump(-1, ' ', true);
  return text.size() > kLongest ? text.substr(0, kLongest) + "..." : text;
}

} // namespace

Json parseJson(std::string_view text, const std::string& fileName) {
  if (llvm::hasUTF16ByteOrderMark({text.data(), text.size()}) || StringRef(text).contains('\0'))
    throw badInput("{0}: it is UTF-16 or binary data; save it as UTF-8", fileName);

  std::vector<std::set<std::string>> keysOfOpenObjects;
  auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > kDeepestNesting)
      throw badInput("{0}: it is nested more than {1} deep", fileName, kDeepestNesting);
    if (event == Json::parse_event_t::object_start)
      keysOfOpenObjects.emplace_back();
    if (event == Json::parse_event_t::object_end)
      keysOfOpenObjects.pop_back();
    if (event == Json::parse_event_t::key &&
        !keysOfOpenObjects.back().insert(value.get<std::string>()).second)
      throw badInput("{0}: the key {1} is there twice", fileName, describe(value));
    return true;
  };
  try {
    return Json::parse(quoteNonFinite(text), check);
  } catch (const Json::exception& error) {
    // The message starts with the library's own code in brackets.
    throw badInput("{0}: {1}", fileName,
                   StringRef(error.what()).split("] ").second.take_front(300));
  }
}

std::string formatJson(const Json& document) { return layOut(document, 2, "") + "\n"; }

Json toJson(Dim3 shape) {
  Json extents = {shape.x, shape.y, shape.z};
  while (extents.size() > 1 && extents.back() == 1)
    extents.erase(extents.size() - 1);
  return extents;
}

void JsonNode::visit(std::string_view text, const std::string& fileName,
                     llvm::function_ref<void(const JsonNode&)> read) {
  const Json document = parseJson(text, fileName);
  read(JsonNode(document, fileName, ""));
}

void JsonNode::require(bool holds, StringRef expected) const {
  if (!holds)
    throw error("expected {0}, found {1}", expected, describe(*value_));
}

bool JsonNode::isString() const { return value_->is_string(); }
bool JsonNode::isArray() const { return value_->is_array(); }
bool JsonNode::isObject() const { return value_->is_object(); }

bool JsonNode::boolean() const {
  require(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

std::string JsonNode::string() const {
  require(isString(), "a string");
  auto text = value_->get<std::string>();
  require(text.find('\0') == std::string::npos, "a string with no NUL in it");
  return text;
}

Number JsonNode::number() const {
  if (value_->is_number_unsigned())
    return Integer{value_->get<uint64_t>()};
  if (value_->is_number_integer())
    return Integer{value_->get<int64_t>()};
  if (value_->is_number_float())
    return value_->get<double>();
  if (value_->is_boolean())
    return Integer{boolean()};
  require(*value_ == "nan" || *value_ == "inf" || *value_ == "-inf", "a number");
  return parseNumber(string());
}

uint64_t JsonNode::count(uint64_t least, uint64_t most) const {
  const double real = value_->is_number() ? value_->get<double>() : -1;
  const bool isWhole =
      value_->is_number_unsigned() || (real >= 0 && real < 0x1p64 && std::trunc(real) == real);
  const uint64_t whole = isWhole ? value_->get<uint64_t>() : 0;
  require(isWhole && whole >= least && whole <= most,
          llvm::formatv("a whole number from {0} to {1}", least, most).str());
  return whole;
}

double JsonNode::nonNegative() const {
  require(value_->is_number() && value_->get<double>() >= 0, "a number that is 0 or more");
  return value_->get<double>();
}

std::vector<JsonNode> JsonNode::elements() const {
  require(isArray(), "a list");
  std::vector<JsonNode> nodes;
  for (const Json& element : *value_)
    nodes.push_back({element, file_, path_ + "[" + std::to_string(nodes.size()) + "]"});
  return nodes;
}

std::vector<std::string> JsonNode::strings() const {
  std::vector<std::string> texts;
  for (const JsonNode& element : elements())
    texts.push_back(element.string());
  return texts;
}

JsonNode JsonNode::member(const std::string& key, const Json& value) const {
  return {value, file_, path_.empty() ? key : path_ + "." + key};
}

std::vector<std::pair<std::string, JsonNode>> JsonNode::members() const {
  require(isObject(), "an object");
  std::vector<std::pair<std::string, JsonNode>> nodes;
  for (const auto& entry : value_->items())
    nodes.emplace_back(entry.key(), member(entry.key(), entry.value()));
  return nodes;
}

void JsonNode::allowKeys(const std::vector<std::string>& keys) const {
  for (const auto& [key, value] : members())
    if (!llvm::is_contained(keys, key))
      throw error("unknown key '{0}'{1}", key, suggest(key, keys));
}

std::optional<JsonNode> JsonNode::find(const std::string& key) const {
  require(isObject(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end())
    return std::nullopt;
  return member(key, *found);
}

JsonNode JsonNode::operator[](const std::string& key) const {
  if (auto found = find(key))
    return *found;
  throw error("the key '{0}' is missing", key);
}

} // namespace vgpu::launch
