#include "runtime/driver/launch_recorder.h"

#include "runtime/driver/console.h"
#include "runtime/launch_file/cxx_types.h"
#include "runtime/launch_file/json.h"
#include "runtime/launch_file/npy.h"
#include "runtime/status.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/xxhash.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <numeric>
#include <unistd.h>

namespace vgpu::driver {
namespace {

namespace fs = std::filesystem;
using launch::ElementType;
using launch::Json;
using rt::text;

constexpr unsigned kMostLaunchesOfAKernel = 100;
constexpr uint64_t kMostBytesOfALaunch = uint64_t{1} << 30;

const std::string& recordingFolder() {
  // Launches may still be running while the program's static objects are destroyed.
  static const auto* folder = [] {
    const char* named = std::getenv("VGPU_CAPTURE");
    return new std::string(named ? named : "");
  }();
  return *folder;
}

unsigned countLaunchOf(const std::string& kernel) {
  static std::mutex mutex;
  static auto* counts = new std::map<std::string, unsigned>;
  const std::lock_guard lock(mutex);
  return ++(*counts)[kernel];
}

/// The widest integer, up to `most` bytes, that the size is a multiple of.
ElementType wordFor(uint64_t size, unsigned most) {
  return {ElementType::Kind::Unsigned, static_cast<unsigned>(std::gcd<uint64_t>(size, most))};
}

bool holdsInitialValue(const ptx::Variable& variable, std::span<const std::byte> bytes) {
  const auto initial = std::as_bytes(std::span(variable.initial));
  return std::ranges::equal(bytes.first(initial.size()), initial) &&
         std::ranges::all_of(bytes.subspan(initial.size()),
                             [](std::byte value) { return value == std::byte{}; });
}

/// Made before the launch runs, when it writes the inputs.
class Recording {
public:
  explicit Recording(const rt::Launch& launch)
      : launch_(launch), module_(launch.kernel.module()),
        name_(launch::safeFileName(rt::plainName(launch.kernel.name()))) {
    if (countLaunchOf(launch.kernel.name()) > kMostLaunchesOfAKernel)
      throw launch::badInput("{0} of its launches are enough", kMostLaunchesOfAKernel);
    if (!module_.code().text)
      throw launch::badInput("its module is linked from several files");

    // By the time first, so that the launches of several processes sort into their order.
    const auto now = std::chrono::steady_clock::now().time_since_epoch().count();
    folder_ = llvm::formatv("{0}/{1,0+20}-{2}/", recordingFolder(), now, getpid());
    document_ = {{"about", "A captured launch of " + rt::plainName(launch.kernel.name())},
                 {"ptx", "../" + saveModule()},
                 {"buffers", Json::object()}};
    addSymbols();
    document_["launches"] = Json::array({describeLaunch()});
    saveInputs();
  }

  /// The launch file comes last, so a launch that faults leaves no test.
  void finish() {
    for (const Buffer& buffer : buffers_) {
      if (!buffer.isArgument || buffer.view().hash() == buffer.hashBefore)
        continue;
      const std::string file = buffer.name + ".npy";
      launch::writeArray(folder_ + file, buffer.view());
      document_["expect"][buffer.name] = {{"file", file}};
    }
    launch::writeFile(folder_ + name_ + ".vgpu.json", launch::formatJson(document_));
  }

private:
  struct Buffer {
    std::string name;
    rt::Allocation memory;
    ElementType type;
    bool isArgument = false;
    uint64_t hashBefore = 0;

    launch::ArrayView view() const { return {type, {memory.host, memory.size}}; }
  };

  std::string saveModule() const {
    const std::string& code = *module_.code().text;
    std::string name = llvm::formatv("modules/{0:x-16}.ptx", llvm::xxh3_64bits(code));
    fs::create_directories(recordingFolder() + "/modules");
    if (const std::string path = recordingFolder() + "/" + name; !fs::exists(path))
      launch::writeFile(path, code);
    return name;
  }

  /// A variable that holds addresses is left as the loader sets it.
  void addSymbols() {
    for (const ptx::Variable& variable : module_.code().ptx->variables()) {
      const auto memory = module_.variable(variable.name);
      if (!memory || !variable.relocations.empty() ||
          holdsInitialValue(variable, {memory->host, memory->size}))
        continue;
      buffers_.push_back({text("symbol", buffers_.size() + 1), *memory, wordFor(memory->size, 4)});
      document_["symbols"][variable.name] = buffers_.back().name;
    }
  }

  /// A word is taken for a pointer if it leads into an allocation, or just past one.
  std::optional<Json> pointerFor(uint64_t word, std::optional<ElementType> type) {
    const rt::Memory& memory = module_.context().hardware().memory();
    const auto found = memory.find(word) ? memory.find(word) : memory.find(word - 1);
    if (!found)
      return std::nullopt;
    auto buffer = std::ranges::find_if(buffers_, [&](const Buffer& each) {
      return each.isArgument && each.memory.address == found->address;
    });
    if (buffer == buffers_.end())
      buffer = buffers_.insert(
          buffer, {text("buffer", buffers_.size() + 1), *found,
                   type && found->size % type->size == 0 ? *type : wordFor(found->size, 4), true});
    if (word == found->address)
      return Json(buffer->name);
    return Json{{"buffer", buffer->name}, {"offset", word - found->address}};
  }

  Json describeWord(launch::ArrayView words, size_t index, const std::string& cxxType) {
    const uint64_t bits = words.bits(index);
    const auto declared = launch::elementTypeOf(cxxType);
    if (words.type.size == sizeof(uint64_t))
      if (const auto pointer = pointerFor(bits, declared))
        return *pointer;
    if (words.type.isFloat())
      return {{words.type.name(), launch::valueOf(words.type, bits)}};
    return {{words.type.name(), bits}};
  }

  Json describeArgument(const vm::Parameter& parameter, const std::string& cxxType) {
    const ptx::Variable& variable = *parameter.variable;
    launch::ArrayView words{wordFor(variable.size, sizeof(uint64_t)),
                            std::span(launch_.parameters).subspan(parameter.offset, variable.size)};
    if (words.size() != 1) {
      Json fields = Json::array();
      for (size_t index = 0; index < words.size(); ++index)
        fields.push_back(describeWord(words, index, ""));
      return {{"struct", fields}};
    }
    const ElementType real{ElementType::Kind::Float, words.type.size};
    if (variable.type != ptx::Type::F32 && variable.type != ptx::Type::F64)
      return describeWord(words, 0, cxxType);
    // JSON has no numbers that are not finite, so those go as their bits.
    if (!std::isfinite(launch::valueOf(real, words.bits(0))))
      return {{"struct", Json::array({describeWord(words, 0, "")})}};
    return describeWord({real, words.bytes}, 0, cxxType);
  }

  Json describeLaunch() {
    const rt::Shape& shape = launch_.shape;
    Json described = {{"kernel", launch_.kernel.name()},
                      {"grid", launch::toJson(shape.grid)},
                      {"block", launch::toJson(shape.block)}};
    if (shape.cluster)
      described["cluster"] = launch::toJson(*shape.cluster);
    if (shape.sharedBytes)
      described["shared"] = shape.sharedBytes;
    const std::vector<vm::Parameter>& parameters = launch_.kernel.compiled().parameters;
    const auto cxxTypes = launch::cxxTypesOf(launch_.kernel.name(), parameters.size());
    for (size_t index = 0; index < parameters.size(); ++index)
      described["args"].push_back(describeArgument(parameters[index], cxxTypes[index]));
    return described;
  }

  void saveInputs() {
    uint64_t bytes = 0;
    for (const Buffer& buffer : buffers_)
      bytes += buffer.memory.size;
    if (bytes > kMostBytesOfALaunch)
      throw launch::badInput("it reaches more than {0} GiB of memory", kMostBytesOfALaunch >> 30);
    fs::create_directories(folder_);
    for (Buffer& buffer : buffers_) {
      const std::string file = buffer.name + ".in.npy";
      launch::writeArray(folder_ + file, buffer.view());
      buffer.hashBefore = buffer.view().hash();
      document_["buffers"][buffer.name] = {{"type", buffer.type.name()}, {"file", file}};
    }
  }

  const rt::Launch& launch_;
  const rt::Module& module_;
  std::string name_, folder_;
  std::vector<Buffer> buffers_;
  Json document_;
};

bool isRecording() { return !recordingFolder().empty(); }

} // namespace

rt::Code parseForProgram(rt::Unpacked unpacked) {
  std::shared_ptr<const std::string> kept;
  if (isRecording() && unpacked.sources.size() == 1)
    kept = std::make_shared<std::string>(unpacked.sources.front().text);
  rt::Code code = rt::parse(std::move(unpacked));
  code.text = kept;
  return code;
}

void runForProgram(const rt::Launch& launch) {
  const auto attempt = [&](llvm::function_ref<void()> step) {
    try {
      step();
    } catch (const std::exception& error) {
      say(text("not capturing '", rt::plainName(launch.kernel.name()), "': ", error.what()));
    }
  };
  std::optional<Recording> recording;
  if (isRecording())
    attempt([&] { recording.emplace(launch); });
  launch.kernel.module().context().run(launch);
  if (recording)
    attempt([&] { recording->finish(); });
}

} // namespace vgpu::driver
