// Runs a launch file, on vgpu or on a CUDA driver.
#pragma once

#include "runtime/launch_file/launch_file.h"

#include <memory>

namespace vgpu::tools {

class Watcher;

/// One run of a launch file, which must outlive it. Once made, it has the module loaded, and the
/// buffers and symbols as they are at the start.
class Backend {
public:
  virtual ~Backend() = default;

  /// Runs every launch to its end.
  virtual void run() = 0;
  /// The view lasts as long as the backend.
  virtual launch::ArrayView contents(size_t buffer) = 0;
};

/// Checks every launch before any runs. `module` is on `device`.
std::unique_ptr<Backend> onVirtualDevice(const launch::LaunchFile& file, const Device& device,
                                         const Module& module, Watcher& watcher);
/// `library` is a name or a path for dlopen. The module must not be CUDA source.
std::unique_ptr<Backend> onDriver(const launch::LaunchFile& file, const std::string& library);

/// The file to load for a module: itself, or what nvcc makes of CUDA source.
std::string loadablePath(const std::string& module);
Module loadModule(const Device& device, const std::string& module);

/// Says how a buffer differs from its expected file, or is empty if it does not.
std::string compareWithExpected(const launch::LaunchFile& file,
                                const launch::Expectation& expectation, Backend& backend);

} // namespace vgpu::tools
