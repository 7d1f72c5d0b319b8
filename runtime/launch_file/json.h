// JSON as people write it, with errors that name the file and the key.
#pragma once

#include "runtime/launch_file/array.h"
#include "runtime/launch_file/input.h"
#include "vgpu/vgpu.h"

#include <nlohmann/json_fwd.hpp>

#include <optional>

namespace vgpu::launch {

using Json = nlohmann::ordered_json;

/// Also takes a BOM, and the NaN and Infinity that Python writes. Refuses repeated keys.
Json parseJson(std::string_view text, const std::string& fileName);

/// One line for each key and for each entry under it, as launch files are laid out.
std::string formatJson(const Json& document);

/// A list without the trailing ones.
Json toJson(Dim3 shape);

/// A value inside a document, which must outlive it. Each accessor throws if it has another type.
class JsonNode {
public:
  /// Parses `text` and passes its root to `read`.
  static void visit(std::string_view text, const std::string& fileName,
                    llvm::function_ref<void(const JsonNode&)> read);

  /// Such as "a.vgpu.json: launches[0].grid".
  std::string place() const { return path_.empty() ? file_ : file_ + ": " + path_; }
  template <class... Values> Error error(const char* format, const Values&... values) const {
    return badInput("{0}: {1}", place(), badInput(format, values...).what());
  }

  bool isString() const;
  bool isArray() const;
  bool isObject() const;

  bool boolean() const;
  std::string string() const;
  /// "nan", "inf" and "-inf" are numbers too.
  Number number() const;
  uint64_t count(uint64_t least, uint64_t most) const;
  double nonNegative() const;
  std::vector<JsonNode> elements() const;
  std::vector<std::string> strings() const;
  std::vector<std::pair<std::string, JsonNode>> members() const;

  void allowKeys(const std::vector<std::string>& keys) const;
  std::optional<JsonNode> find(const std::string& key) const;
  JsonNode operator[](const std::string& key) const;

private:
  JsonNode(const Json& value, std::string file, std::string path)
      : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

  JsonNode member(const std::string& key, const Json& value) const;
  void require(bool holds, llvm::StringRef expected) const;

  const Json* value_;
  std::string file_, path_;
};

} // namespace vgpu::launch
