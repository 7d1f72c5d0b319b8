// The public C++ API, over the runtime's own classes.
#include "vgpu/vgpu.h"

#include "runtime/context.h"
#include "runtime/report.h"
#include "runtime/status.h"
#include "runtime/toolchain/compile.h"

#include <algorithm>
#include <cstdio>
#include <cstring>

namespace vgpu {

using rt::Failure;
using rt::Status;
using rt::text;

struct Device::State {
  std::shared_ptr<rt::Context> context;
};

struct Buffer::State {
  std::shared_ptr<const void> owner; ///< Keeps the memory there: a context or a module.
  rt::Lease lease;
  rt::Allocation memory;
  rt::Instruments& instruments;
};

struct Module::State {
  std::shared_ptr<const rt::Module> module;
};

struct Kernel::State {
  rt::Kernel kernel;
  KernelInfo info;
};

namespace {

std::span<std::byte> part(const Buffer& buffer, size_t offset, size_t size) {
  if (offset > buffer.size() || size > buffer.size() - offset) {
    throw Failure(Status::InvalidValue, text(size, " bytes at offset ", offset,
                                             " do not fit a buffer of ", buffer.size(), " bytes"));
  }
  return buffer.bytes().subspan(offset, size);
}

std::optional<Dim3> toDim3(const std::optional<ptx::Extent>& extent) {
  return extent ? std::optional(rt::toDim3(*extent)) : std::nullopt;
}

KernelInfo describe(const rt::Kernel& kernel) {
  const vm::Kernel& compiled = kernel.compiled();
  KernelInfo info{.name = kernel.name(),
                  .sharedBytes = compiled.staticSharedBytes,
                  .localBytes = compiled.localBytes,
                  .registers = kernel.registers(),
                  .maxBlock = toDim3(compiled.function->maxThreads),
                  .requiredBlock = toDim3(compiled.function->requiredThreads),
                  .requiredCluster = toDim3(compiled.function->requiredCluster)};
  for (const auto& [variable, offset] : compiled.parameters) {
    info.parameters.push_back({variable->name, std::string(ptx::nameOf(variable->type)),
                               static_cast<uint32_t>(variable->size), variable->alignment, offset});
  }
  return info;
}

std::vector<std::byte> pack(const Kernel::State& kernel, const std::vector<Argument>& arguments) {
  const KernelInfo& info = kernel.info;
  if (arguments.size() != info.parameters.size()) {
    throw Failure(Status::InvalidValue,
                  text("kernel '", rt::plainName(info.name), "' takes ", info.parameters.size(),
                       info.parameters.size() == 1 ? " argument" : " arguments", ", not ",
                       arguments.size()));
  }
  std::vector<std::byte> packed(kernel.kernel.compiled().parameterBytes);
  for (size_t index = 0; index < arguments.size(); ++index) {
    const ParameterInfo& parameter = info.parameters[index];
    const std::span<const std::byte> bytes = arguments[index].bytes();
    if (bytes.size() != parameter.size) {
      throw Failure(Status::InvalidValue,
                    text("argument ", index + 1, " of kernel '", rt::plainName(info.name), "' has ",
                         bytes.size(), " bytes, but parameter '", parameter.name, "' has ",
                         parameter.size));
    }
    std::ranges::copy(bytes, packed.begin() + parameter.offset);
  }
  return packed;
}

rt::Shape checkedShape(const rt::Kernel& kernel, const LaunchOptions& options) {
  return kernel.checked({options.grid, options.block, options.sharedBytes, options.cluster},
                        kernel.widestSettings());
}

std::string listed(const std::vector<std::string>& names) {
  constexpr size_t kMostListed = 10;
  std::string list;
  for (size_t index = 0; index < std::min(names.size(), kMostListed); ++index)
    list += text(index ? ", '" : "'", names[index], "'");
  return names.size() > kMostListed ? text(list, " and ", names.size() - kMostListed, " more")
                                    : list;
}

/// The one of `symbols` that is `name`, or else the only one with that plain name.
std::string chooseSymbol(const std::vector<std::string>& symbols, std::string_view name,
                         const char* kind) {
  if (std::ranges::find(symbols, name) != symbols.end())
    return std::string(name);
  std::vector<std::string> matches;
  for (const std::string& symbol : symbols) {
    const std::string plain = rt::plainName(symbol);
    if (plain == name || plain.starts_with(text(name, "<")))
      matches.push_back(symbol);
  }
  if (matches.size() == 1)
    return matches.front();
  if (!matches.empty())
    throw Failure(Status::NotFound, text(kind, " '", name, "' could be any of ", listed(matches)));
  throw Failure(Status::NotFound, text("the module has no ", kind, " '", name, "'",
                                       symbols.empty() ? "" : "; it has ", listed(symbols)));
}

Module loadCode(const Device::State& device, rt::Code code) {
  device.context->birth().refuseIfInherited();
  rt::ManagedVariables managed;
  return Module(std::make_shared<Module::State>(
      std::make_shared<rt::Module>(device.context, std::move(code), managed)));
}

void writeToStandardOutput(std::string_view printed) {
  std::fwrite(printed.data(), 1, printed.size(), stdout);
}

std::shared_ptr<rt::Context> contextFor(const DeviceOptions& options) {
  return {new rt::Context(std::make_shared<rt::Hardware>(options, 1), 0,
                          options.output ? options.output : writeToStandardOutput),
          [](const rt::Context* context) {
            if (!context->birth().inherited())
              delete context;
          }};
}

} // namespace

uint64_t Buffer::address() const { return state_->memory.address; }

size_t Buffer::size() const { return state_->memory.size; }

std::span<std::byte> Buffer::bytes() const { return {state_->memory.host, size()}; }

void Buffer::write(std::span<const std::byte> from, size_t offset) const {
  state_->instruments.copy({part(*this, offset, from.size()).data()},
                           {const_cast<std::byte*>(from.data())}, {from.size()});
}

void Buffer::read(std::span<std::byte> into, size_t offset) const {
  state_->instruments.copy({into.data()}, {part(*this, offset, into.size()).data()}, {into.size()});
}

const KernelInfo& Kernel::info() const { return state_->info; }

void Kernel::check(const LaunchOptions& options) const { checkedShape(state_->kernel, options); }

rt::Launch rt::prepareLaunch(const vgpu::Kernel& kernel, const LaunchOptions& options,
                             const std::vector<Argument>& arguments) {
  const vgpu::Kernel::State& state = kernel.state();
  state.kernel.module().context().birth().refuseIfInherited();
  Launch launch{state.kernel, checkedShape(state.kernel, options), pack(state, arguments)};
  launch.shape.cooperative = true; // After the check: blocks need not fit the device at once.
  return launch;
}

void Kernel::launch(const LaunchOptions& options, const std::vector<Argument>& arguments) const {
  state_->kernel.module().context().run(rt::prepareLaunch(*this, options, arguments),
                                        options.watch);
}

std::vector<std::string> Module::kernelNames() const {
  const rt::Code& code = state_->module->code();
  std::vector<std::string> names;
  for (const uint32_t function : code.kernels())
    names.push_back(code.ptx->functions()[function].name);
  return names;
}

std::vector<VariableInfo> Module::variables() const {
  std::vector<VariableInfo> described;
  for (const ptx::Variable& variable : state_->module->code().ptx->variables()) {
    described.push_back({variable.name, std::string(ptx::nameOf(variable.space)),
                         std::string(ptx::nameOf(variable.type)), variable.size});
  }
  return described;
}

Kernel Module::kernel(std::string_view name) const {
  const rt::Code& code = state_->module->code();
  std::optional<uint32_t> function = code.findKernel(name);
  if (!function)
    function = code.findKernel(chooseSymbol(kernelNames(), name, "kernel"));
  const rt::Kernel kernel(state_->module, *function);
  return Kernel(std::make_shared<Kernel::State>(kernel, describe(kernel)));
}

Buffer Module::variable(std::string_view name) const {
  std::vector<std::string> names;
  for (const VariableInfo& variable : variables()) {
    if (state_->module->variable(variable.name))
      names.push_back(variable.name);
  }
  const auto memory = state_->module->variable(chooseSymbol(names, name, "variable"));
  return Buffer(std::make_shared<Buffer::State>(
      state_->module, nullptr, *memory, state_->module->context().hardware().instruments()));
}

Device::Device(const DeviceOptions& options)
    : state_(std::make_shared<State>(contextFor(options))) {}

Buffer Device::allocate(size_t size, std::string_view name) const {
  state_->context->birth().refuseIfInherited();
  const rt::Lease lease = state_->context->hardware().memory().allocate(
      {.size = size, .name = name.empty() ? "" : text("buffer '", name, "'"), .zeroed = true});
  return Buffer(std::make_shared<Buffer::State>(state_->context, lease, *lease,
                                                state_->context->hardware().instruments()));
}

Module Device::load(std::string_view image, std::string_view name) const {
  const rt::Model& model = state_->context->hardware().model();
  return loadCode(*state_, rt::parse(rt::unpackFor(model, image, std::string(name))));
}

Module Device::loadFile(const std::string& path, const std::vector<std::string>& flags) const {
  if (path.ends_with(".cu"))
    return loadFile(toolchain::compileToPtx(path, flags));
  if (!flags.empty())
    throw Failure(Status::InvalidValue,
                  text("flags are for nvcc, and '", path, "' is not a .cu file"));
  return load(rt::readImage(path), path);
}

Module Device::compile(std::string_view source, const std::vector<std::string>& flags,
                       std::string_view name) const {
  std::vector<std::string> withFolder = flags;
  withFolder.emplace_back("-I.");
  return loadFile(toolchain::saveSource(source, name), withFolder);
}

std::vector<Finding> Device::findings() const {
  return rt::instrumentsOf(*this).report().findings();
}

std::string Device::report() const { return rt::instrumentsOf(*this).reportText(); }

uint64_t Device::nextLaunchNumber() const { return rt::instrumentsOf(*this).nextLaunchNumber(); }

rt::Instruments& rt::instrumentsOf(const Device& device) {
  return device.state().context->hardware().instruments();
}

} // namespace vgpu
