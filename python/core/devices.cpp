// Devices, buffers, modules and kernels.
#include "python/core/bindings.h"
#include "python/core/interrupts.h"
#include "vgpu/profile.h"

namespace vgpu::python {
namespace {

using Unlocked = nb::call_guard<WithoutGil>;
template <class Byte> using Bytes = nb::ndarray<Byte, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

Dim3 toDim3(const Triple& size) { return std::make_from_tuple<Dim3>(size); }

std::string stringOf(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::object toPython(std::string_view text) { return decoded(text); }
using python::toPython;

/// The device calls these from its own threads, where nobody could catch an exception.
template <class Value>
std::function<void(Value)> fromAnyThread(std::function<void(nb::object)> listener) {
  return [listener = std::move(listener)](Value value) {
    const nb::gil_scoped_acquire locked;
    try {
      listener(toPython(value));
    } catch (nb::python_error& error) {
      if (error.matches(PyExc_KeyboardInterrupt))
        PyErr_SetInterrupt();
      else
        error.discard_as_unraisable("a listener of a vgpu.Device");
    }
  };
}

void launch(const Kernel& kernel, LaunchOptions options, const std::vector<nb::bytes>& values,
            std::optional<double> timeout) {
  const std::vector<Argument> arguments = argumentsOf(values);
  const InterruptListener interrupt;
  options.watch = [&](const Progress& progress) {
    return !interrupt.heard() && (!timeout || progress.elapsed.count() < *timeout);
  };
  try {
    const WithoutGil unlocked;
    kernel.launch(options, arguments);
  } catch (const Error&) {
    runSignalHandlers();
    throw;
  }
}

void bindOptions(nb::module_& module) {
  nb::class_<AnalysisOptions>(module, "AnalysisOptions")
      .def_rw("check", &AnalysisOptions::check)
      .def_rw("profile", &AnalysisOptions::profile)
      .def_rw("suppressions", &AnalysisOptions::suppressions)
      .def_rw("schedule", &AnalysisOptions::schedule)
      .def_rw("kernels", &AnalysisOptions::kernels)
      .def_rw("launches", &AnalysisOptions::launches)
      .def_rw("blocks", &AnalysisOptions::blocks)
      .def_rw("report", &AnalysisOptions::report);

  nb::class_<DeviceOptions>(module, "DeviceOptions")
      .def_static("from_environment", DeviceOptions::fromEnvironment)
      .def_rw("model", &DeviceOptions::model)
      .def_rw("threads", &DeviceOptions::threads)
      .def_rw("analysis", &DeviceOptions::analysis)
      .def(
          "listen",
          [](DeviceOptions& options, std::function<void(nb::object)> output,
             std::function<void(nb::object)> onFinding) {
            options.output = fromAnyThread<std::string_view>(std::move(output));
            options.analysis.onFinding = fromAnyThread<const Finding&>(std::move(onFinding));
          },
          nb::sig("def listen(self, output: collections.abc.Callable[[str], object], on_finding: "
                  "collections.abc.Callable[[vgpu._diagnostics.Finding], object], /) -> None"));

  nb::class_<LaunchOptions>(module, "LaunchOptions")
      .def(
          "__init__",
          [](LaunchOptions* options, const Triple& grid, const Triple& block, uint32_t sharedBytes,
             const std::optional<Triple>& cluster) {
            new (options) LaunchOptions{toDim3(grid), toDim3(block), sharedBytes};
            if (cluster)
              options->cluster = toDim3(*cluster);
          },
          "grid"_a, "block"_a, "shared_bytes"_a, "cluster"_a.none());
}

template <std::optional<Dim3> KernelInfo::* Limit>
std::optional<Triple> limitOf(const KernelInfo& kernel) {
  const std::optional<Dim3>& size = kernel.*Limit;
  return size ? std::optional(Triple{size->x, size->y, size->z}) : std::nullopt;
}

void bindDescriptions(nb::module_& module) {
  bindRecord<ParameterInfo>(module, "ParameterInfo", "One parameter of a kernel.")
      .def_ro("name", &ParameterInfo::name)
      .def_ro("type", &ParameterInfo::type, "As in PTX: 'u64', or 'b8' for a struct.")
      .def_ro("size", &ParameterInfo::size)
      .def_ro("alignment", &ParameterInfo::alignment)
      .def_ro("offset", &ParameterInfo::offset);

  bindRecord<KernelInfo>(module, "KernelInfo", "What a kernel takes and needs.")
      .def_ro("name", &KernelInfo::name)
      .def_ro("parameters", &KernelInfo::parameters)
      .def_ro("shared_bytes", &KernelInfo::sharedBytes, "Static, for each block.")
      .def_ro("local_bytes", &KernelInfo::localBytes, "For each thread.")
      .def_ro("registers", &KernelInfo::registers)
      .def_prop_ro("max_block", limitOf<&KernelInfo::maxBlock>)
      .def_prop_ro("required_block", limitOf<&KernelInfo::requiredBlock>)
      .def_prop_ro("required_cluster", limitOf<&KernelInfo::requiredCluster>);

  bindRecord<VariableInfo>(module, "VariableInfo", "A variable of a module.")
      .def_ro("name", &VariableInfo::name)
      .def_ro("space", &VariableInfo::space)
      .def_ro("type", &VariableInfo::type, "Of one element.")
      .def_ro("size", &VariableInfo::size, "In bytes.");
}

void writeBuffer(const Buffer& buffer, const Bytes<const uint8_t>& from) {
  buffer.write(std::as_bytes(std::span(from.data(), from.size())));
}

void readBuffer(const Buffer& buffer, const Bytes<uint8_t>& into) {
  buffer.read(std::as_writable_bytes(std::span(into.data(), into.size())));
}

Module load(const Device& device, const nb::bytes& image, std::string_view name) {
  const std::string_view contents(image.c_str(), image.size());
  const WithoutGil unlocked;
  return device.load(contents, name);
}

Module loadFile(const Device& device, const nb::bytes& path,
                const std::vector<std::string>& flags) {
  const std::string file = stringOf(path);
  const WithoutGil unlocked;
  return device.loadFile(file, flags);
}

nb::list findingsOf(const Device& device) {
  nb::list findings;
  for (const Finding& finding : device.findings())
    findings.append(toPython(finding));
  return findings;
}

} // namespace

void bindDevices(nb::module_& module) {
  bindOptions(module);
  bindDescriptions(module);
  module.def("device_models", deviceModels, "The values that a device's `model` may have.");
  module.def("profile_summary", profileSummary, Unlocked());
  module.def("html_report", htmlReport, Unlocked());

  nb::class_<Buffer>(module, "Buffer")
      .def_prop_ro("address", &Buffer::address)
      .def_prop_ro("size", &Buffer::size)
      .def("write", writeBuffer, Unlocked())
      .def("read", readBuffer, Unlocked());

  nb::class_<Kernel>(module, "Kernel")
      .def_prop_ro("info", &Kernel::info)
      .def("launch", launch, "options"_a, "arguments"_a, "timeout"_a.none());

  nb::class_<Module>(module, "Module")
      .def("kernel_names", &Module::kernelNames)
      .def("variables", &Module::variables)
      .def("kernel", &Module::kernel, Unlocked())
      .def("variable", &Module::variable);

  nb::class_<Device>(module, "Device")
      .def(nb::init<const DeviceOptions&>())
      .def("allocate", &Device::allocate, Unlocked())
      .def("load", load)
      .def("load_file", loadFile)
      .def("compile", &Device::compile, Unlocked())
      .def("findings", findingsOf, nb::sig("def findings(self) -> list[vgpu._diagnostics.Finding]"))
      .def("report", &Device::report, Unlocked())
      .def("next_launch_number", &Device::nextLaunchNumber);
}

} // namespace vgpu::python
