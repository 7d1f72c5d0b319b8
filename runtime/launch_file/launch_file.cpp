#include "runtime/launch_file/launch_file.h"

#include "runtime/launch_file/json.h"
#include "runtime/launch_file/npy.h"

#include <llvm/ADT/StringExtras.h>

#include <cstring>

namespace vgpu::launch {
namespace {

constexpr uint64_t kFormatVersion = 1;

ElementType readType(const JsonNode& node) {
  const std::string name = node.string();
  return withPlace(node.place(), [&] { return ElementType::named(name); });
}

void appendNumber(Bytes& bytes, ElementType type, const JsonNode& node) {
  const Number number = node.number();
  append(bytes, withPlace(node.place(), [&] { return encode(type, number); }), type.size);
}

Dim3 readShape(const JsonNode& node) {
  const std::vector<JsonNode> extents = node.isArray() ? node.elements() : std::vector{node};
  if (extents.empty() || extents.size() > 3)
    throw node.error("expected 1 to 3 numbers, found {0}", extents.size());
  auto extent = [&](size_t axis) -> uint32_t {
    return axis < extents.size() ? extents[axis].count(1, UINT32_MAX) : 1;
  };
  return {extent(0), extent(1), extent(2)};
}

BufferSpec readGenerated(const std::string& name, const JsonNode& node) {
  BufferSpec buffer{name, readType(node["type"]), node["count"].count(0, kMostElements)};
  if (const auto fill = node.find("fill"))
    buffer.contents = Fill{fill->number()};
  if (const auto iota = node.find("iota"))
    buffer.contents = Iota{iota->number()};
  if (const auto found = node.find("random")) {
    const JsonNode& random = *found;
    random.allowKeys({"seed", "min", "max"});
    buffer.contents =
        Random{random["seed"].count(0, UINT64_MAX), random["min"].number(), random["max"].number()};
  }
  withPlace(node.place(), [&] { buffer.check(); });
  return buffer;
}

BufferSpec readListed(const std::string& name, const JsonNode& node) {
  Array array{readType(node["type"])};
  for (const JsonNode& value : node["values"].elements())
    appendNumber(array.bytes, array.type, value);
  return BufferSpec::holding(name, std::move(array));
}

class Reader {
public:
  explicit Reader(LaunchFile& file) : file_(file) {}

  void read(const JsonNode& root) {
    // A later version may have keys that this one lacks, so it is the better thing to report.
    if (const auto version = root.find("version");
        version && version->count(1, UINT32_MAX) > kFormatVersion)
      throw version->error("this vgpu reads launch files up to version {0}", kFormatVersion);
    root.allowKeys(
        {"about", "ptx", "buffers", "symbols", "launches", "expect", "version", "$schema"});

    file_.module = readPath(root["ptx"]);
    for (const auto& [name, node] : membersOf(root, "buffers"))
      file_.buffers.push_back(readBuffer(name, node));
    for (const auto& [variable, node] : membersOf(root, "symbols"))
      file_.symbols.push_back({node.place(), variable, bufferNamed(node.string(), node)});
    for (const JsonNode& node : root["launches"].elements())
      file_.launches.push_back(readLaunch(node));
    if (file_.launches.empty())
      throw root["launches"].error("there is no launch in the list");
    for (const auto& [name, node] : membersOf(root, "expect"))
      file_.expectations.push_back(readExpectation(name, node));
  }

private:
  static std::vector<std::pair<std::string, JsonNode>> membersOf(const JsonNode& node,
                                                                 const std::string& key) {
    const auto found = node.find(key);
    return found ? found->members() : std::vector<std::pair<std::string, JsonNode>>();
  }

  std::string readPath(const JsonNode& node) const {
    if (node.string().empty())
      throw node.error("the path is empty");
    return beside(file_.path, node.string());
  }

  size_t bufferNamed(const std::string& name, const JsonNode& node) const {
    return withPlace(node.place(), [&] { return file_.bufferNamed(name); });
  }

  BufferSpec readStored(const std::string& name, const JsonNode& node) const {
    std::optional<ElementType> type;
    if (const auto named = node.find("type"))
      type = readType(*named);
    const std::string path = readPath(node["file"]);
    BufferSpec buffer = BufferSpec::holding(
        name, withPlace(node["file"].place(), [&] { return readArray(path, type); }));
    buffer.file = path;
    return buffer;
  }

  BufferSpec readBuffer(const std::string& name, const JsonNode& node) const {
    node.allowKeys({"type", "count", "file", "values", "fill", "iota", "random"});
    std::vector<std::string> sources = {"file", "values", "fill", "iota", "random"};
    std::erase_if(sources, [&](const std::string& key) { return !node.find(key); });
    if (sources.size() > 1)
      throw node.error("'{0}' and '{1}' both give the contents; keep one", sources[0], sources[1]);
    if (!node.find("file") && !node.find("values"))
      return readGenerated(name, node);

    BufferSpec buffer = node.find("file") ? readStored(name, node) : readListed(name, node);
    if (const auto count = node.find("count");
        count && count->count(0, kMostElements) != buffer.count)
      throw count->error("'{0}' has {1}", sources[0], counted(buffer.count, "element"));
    return buffer;
  }

  void addPointerInto(ArgumentSpec& argument, const JsonNode& node) const {
    node.allowKeys({"buffer", "offset"});
    const size_t buffer = bufferNamed(node["buffer"].string(), node["buffer"]);
    argument.addPointer(buffer, node["offset"].count(0, file_.buffers[buffer].size()));
  }

  /// Returns the type of a field that is one number.
  std::optional<ElementType> addField(ArgumentSpec& argument, const JsonNode& node) const {
    if (node.isString()) {
      argument.addPointer(bufferNamed(node.string(), node));
      return std::nullopt;
    }
    if (!node.isObject() || (node.members().size() != 1 && !node.find("buffer")))
      throw node.error("expected {0}", R"(a buffer's name, {"TYPE": value} or {"struct": [...]})");
    if (node.find("buffer")) {
      addPointerInto(argument, node);
      return std::nullopt;
    }
    const auto member = node.members().front();
    if (member.first == "struct") {
      for (const JsonNode& field : member.second.elements())
        addField(argument, field);
      return std::nullopt;
    }
    const auto type = withPlace(node.place(), [&] { return ElementType::named(member.first); });
    appendNumber(argument.bytes, type, member.second);
    return type;
  }

  LaunchSpec readLaunch(const JsonNode& node) const {
    node.allowKeys({"kernel", "grid", "block", "cluster", "shared", "repeat", "args"});
    LaunchSpec launch{node.place(), node["kernel"].string(), readShape(node["grid"]),
                      readShape(node["block"])};
    if (const auto cluster = node.find("cluster"))
      launch.cluster = readShape(*cluster);
    if (const auto shared = node.find("shared"))
      launch.sharedBytes = shared->count(0, UINT32_MAX);
    if (const auto repeat = node.find("repeat"))
      launch.repeat = repeat->count(0, UINT32_MAX);
    if (const auto arguments = node.find("args"))
      for (const JsonNode& field : arguments->elements()) {
        ArgumentSpec& argument = launch.arguments.emplace_back();
        argument.scalar = addField(argument, field);
      }
    return launch;
  }

  Expectation readExpectation(const std::string& name, const JsonNode& node) const {
    node.allowKeys({"file", "rtol", "atol"});
    const auto file = node.find("file");
    return {bufferNamed(name, node), file ? readPath(*file) : "", Tolerance::in(node)};
  }

  LaunchFile& file_;
};

} // namespace

void ArgumentSpec::addPointer(size_t buffer, uint64_t offset) {
  pointers.push_back({bytes.size(), buffer});
  append(bytes, offset, sizeof offset);
}

Bytes ArgumentSpec::resolve(std::span<const uint64_t> addresses) const {
  Bytes resolved = bytes;
  for (const Pointer& pointer : pointers) {
    uint64_t address = 0;
    std::memcpy(&address, &bytes[pointer.position], sizeof address);
    address += addresses[pointer.buffer];
    std::memcpy(&resolved[pointer.position], &address, sizeof address);
  }
  return resolved;
}

LaunchFile LaunchFile::read(const std::string& path) {
  return parse(readFile(path)->getBuffer(), path);
}

LaunchFile LaunchFile::parse(std::string_view text, const std::string& path) {
  LaunchFile file{path};
  JsonNode::visit(text, path, [&](const JsonNode& root) { Reader(file).read(root); });
  return file;
}

size_t LaunchFile::bufferNamed(std::string_view name) const {
  const auto found = std::ranges::find(buffers, name, &BufferSpec::name);
  if (found != buffers.end())
    return found - buffers.begin();
  std::vector<std::string> names(buffers.size());
  std::ranges::transform(buffers, names.begin(), &BufferSpec::name);
  throw badInput("no buffer is named '{0}'{1}", name, suggest(name, names));
}

} // namespace vgpu::launch
