// `vgpu info` and `vgpu init`: what a module holds, for people and as a launch file.

#include "runtime/launch_file/json.h"
#include "tools/commands.h"
#include "tools/kernels/backend.h"
#include "tools/kernels/signature.h"
#include "tools/support.h"

#include <nlohmann/json.hpp>

#include <filesystem>

namespace vgpu::tools {
namespace {

namespace fs = std::filesystem;
using launch::Json;

template <class... Values> void printLine(const char* format, const Values&... values) {
  std::puts(formatv(format, values...).str().c_str());
}

void printKernel(const KernelInfo& kernel) {
  printLine("kernel {0}", signatureOf(kernel));
  if (!signatureOf(kernel).starts_with(kernel.name))
    printLine("  name in PTX: {0}", kernel.name);
  for (const ParameterInfo& parameter : kernel.parameters)
    printLine("  parameter {0,-8} {1}", typeOf(parameter), parameter.name);
  printLine("  memory: {0} shared, {1} local, about {2}", counted(kernel.sharedBytes, "byte"),
            counted(kernel.localBytes, "byte"), counted(kernel.registers, "register"));
  if (kernel.requiredBlock)
    printLine("  block: exactly {0}", shapeText(*kernel.requiredBlock));
  if (kernel.maxBlock)
    printLine("  block: at most {0}", counted(kernel.maxBlock->count(), "thread"));
  if (kernel.requiredCluster)
    printLine("  cluster: exactly {0}", shapeText(*kernel.requiredCluster));
}

/// Adds the buffer that the argument names, if it names one.
Json argumentFor(const Guess::Argument& argument, Json& document) {
  using Kind = Guess::Argument::Kind;
  const std::string type = argument.type.name();
  if (argument.kind == Kind::Number)
    return {{type, argument.value}};
  if (argument.kind == Kind::Struct)
    return {{"struct", Json(argument.value, Json{{type, 0}})}};

  Json& buffers = document["buffers"];
  // Small integers are safe where the kernel uses them as indices.
  const Json random = {
      {"seed", buffers.size() + 1}, {"min", 0}, {"max", argument.type.isFloat() ? 1 : 31}};
  buffers[argument.name] = {{"type", type}, {"count", Guess::kBufferElements}, {"random", random}};
  if (!argument.readOnly)
    document["expect"][argument.name] = Json::object();
  return argument.name;
}

Json launchFileFor(const KernelInfo& kernel, const std::string& module) {
  const Guess guess(kernel);
  Json document = {{"about", signatureOf(kernel)},
                   {"ptx", module},
                   {"buffers", Json::object()},
                   {"launches", Json::array()},
                   {"expect", Json::object()}};
  Json arguments = Json::array();
  for (const Guess::Argument& argument : guess.arguments)
    arguments.push_back(argumentFor(argument, document));
  document["launches"].push_back({{"kernel", kernel.name},
                                  {"grid", launch::toJson(guess.grid)},
                                  {"block", launch::toJson(guess.block)},
                                  {"args", arguments}});
  return document;
}

} // namespace

int describeModule(const std::string& path) {
  const Module module = loadModule(Device(), path);
  const Words names = module.kernelNames();
  const std::vector<VariableInfo> variables = module.variables();
  printLine("{0}: {1}, {2}", path, counted(names.size(), "kernel"),
            counted(variables.size(), "variable"));
  for (const std::string& name : names) {
    printLine("");
    try {
      printKernel(module.kernel(name).info());
    } catch (const Error& error) {
      if (error.kind != ErrorKind::Unsupported)
        throw;
      printLine("kernel {0} cannot run:\n{1}", name, StringRef(error.what()).rtrim());
    }
  }
  if (!variables.empty())
    printLine("");
  for (const VariableInfo& variable : variables)
    printLine("{0} {1}: {2}, {3}", variable.space, variable.name, variable.type,
              counted(variable.size, "byte"));
  return kFine;
}

int initLaunchFile(const InitOptions& options) {
  const std::string path =
      options.output.empty()
          ? fs::path(options.module).replace_extension(launch::kLaunchFileSuffix).string()
          : options.output;
  if (fs::exists(fs::symlink_status(path)))
    throw badInput("'{0}' exists already; remove it, or name another file with --output", path);
  const Kernel kernel =
      chooseKernel(loadModule(Device(), options.module), options.kernel, options.module);
  const std::string module = fs::relative(options.module, beside(path, "."));
  writeFile(path, launch::formatJson(launchFileFor(kernel.info(), module)));
  printLine("Wrote {0}. Its sizes and values are guesses: set them, then record the results with\n"
            "  vgpu test --update {1}",
            path, shellQuoted(path));
  return kFine;
}

} // namespace vgpu::tools
