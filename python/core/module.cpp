// The extension module vgpu._core. The classes that users hold are in python/vgpu, over this.
#include "python/core/bindings.h"
#include "python/core/interrupts.h"

#include <dlfcn.h>

namespace vgpu::python {
namespace {

/// Findings and errors are Python's own classes, so that they can be compared and pickled.
nb::object diagnosticsClass(const char* name) {
  return nb::module_::import_("vgpu._diagnostics").attr(name);
}

nb::object toPython(const FindingSite& site) {
  const auto indexOf = [&](const auto& index) {
    return site.hasThread ? std::optional(tripleOf(index)) : std::nullopt;
  };
  return diagnosticsClass("Site")(
      "description"_a = decoded(site.description), "kernel"_a = decoded(site.kernel),
      "block"_a = indexOf(site.block), "thread"_a = indexOf(site.thread),
      "ptx_file"_a = decoded(site.ptxFile), "ptx_line"_a = site.ptxLine,
      "source_file"_a = decoded(site.sourceFile), "source_line"_a = site.sourceLine);
}

void translateError(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object raised = diagnosticsClass("Error")(decoded(error.what()));
    raised.attr("kind") = error.kind;
    raised.attr("code") = error.code;
    if (error.site) {
      FindingSite site{*error.site};
      site.hasThread = true;
      raised.attr("site") = toPython(site);
    }
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

/// The search starts in this module's run path, and the loader then knows the library by `name`.
void openOwnLibrary(const char* name) {
  if (!dlopen(name, RTLD_NOW | RTLD_GLOBAL))
    throw Error(ErrorKind::NotFound, dlerror());
}

void bindErrors(nb::module_& module) {
  nb::enum_<ErrorKind>(module, "ErrorKind")
      .value("INVALID_ARGUMENT", ErrorKind::InvalidArgument)
      .value("NOT_FOUND", ErrorKind::NotFound)
      .value("OUT_OF_MEMORY", ErrorKind::OutOfMemory)
      .value("INVALID_MODULE", ErrorKind::InvalidModule)
      .value("UNSUPPORTED", ErrorKind::Unsupported)
      .value("FAULT", ErrorKind::Fault)
      .value("STOPPED", ErrorKind::Stopped);
  nb::register_exception_translator(translateError);
}

} // namespace

nb::str decoded(std::string_view text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), text.size(), "replace"));
}

nb::object toPython(const Finding& finding) {
  nb::list related;
  for (const FindingSite& site : finding.related)
    related.append(toPython(site));
  return diagnosticsClass("Finding")(
      "kind"_a = finding.kind, "space"_a = finding.space, "message"_a = decoded(finding.message),
      "variable"_a = decoded(finding.variable), "offset"_a = finding.offset,
      "advice"_a = decoded(finding.advice), "site"_a = toPython(finding.site),
      "related"_a = nb::tuple(related), "text"_a = decoded(finding.text));
}

std::vector<Argument> argumentsOf(const std::vector<nb::bytes>& values) {
  std::vector<Argument> arguments;
  arguments.reserve(values.size());
  for (const nb::bytes& value : values)
    arguments.push_back(Argument::fromBytes(std::as_bytes(std::span(value.c_str(), value.size()))));
  return arguments;
}

nb::str describeRecord(nb::handle record) {
  return nb::str(diagnosticsClass("describe_record")(record));
}

} // namespace vgpu::python

NB_MODULE(_core, module) {
  using namespace vgpu::python;
  // What a daemon thread or a forked child holds is never freed, which is no bug.
  nb::set_leak_warnings(false);
  module.def("version", [] { return VGPU_VERSION; });
  module.def("open_own_library", openOwnLibrary, "name"_a);
  bindErrors(module);
  bindDevices(module);
  bindEvents(module);
  bindPaused(module);
  // Later than this, no other thread may take the GIL.
  nb::module_::import_("atexit").attr("register")(nb::cpp_function([] {
    stopOtherThreads();
    closePausedLaunches();
  }));
}
