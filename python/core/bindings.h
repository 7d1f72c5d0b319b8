// What the parts of the extension module share.
#pragma once

#include "vgpu/vgpu.h"

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace vgpu::python {

namespace nb = nanobind;
using namespace nb::literals;

using Triple = std::tuple<uint32_t, uint32_t, uint32_t>;

inline Triple tripleOf(const std::array<uint32_t, 3>& index) {
  return {index[0], index[1], index[2]};
}

/// What kernels print, and the source lines in diagnostics, need not be UTF-8.
nb::str decoded(std::string_view text);
/// A `vgpu.Finding`.
nb::object toPython(const Finding& finding);
std::vector<Argument> argumentsOf(const std::vector<nb::bytes>& values);

/// Such as "WarpId(block=(0, 0, 0), warp=1)", from the properties of the object's classes.
nb::str describeRecord(nb::handle record);

/// The class of a struct that Python only reads.
template <class Struct, class... Base>
nb::class_<Struct, Base...> bindRecord(nb::module_& module, const char* name, const char* about) {
  return nb::class_<Struct, Base...>(module, name, about).def("__repr__", describeRecord);
}

void bindDevices(nb::module_& module);
void bindEvents(nb::module_& module);
void bindPaused(nb::module_& module);

void closePausedLaunches();

} // namespace vgpu::python
