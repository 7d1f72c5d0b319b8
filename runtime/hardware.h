// One or more cards of a model, with their memory and their SMs.
#pragma once

#include "runtime/instruments.h"
#include "runtime/memory.h"
#include "runtime/model.h"
#include "vgpu/vgpu.h"

#include <memory>
#include <optional>
#include <vector>

namespace vgpu::vm {
class Machine;
}

namespace vgpu::rt {

class Hardware {
public:
  Hardware(const DeviceOptions& options, unsigned devices);
  ~Hardware();

  const Model& model() const { return model_; }
  unsigned devices() const { return machines_.size(); }
  Memory& memory() { return memory_; }
  Instruments& instruments() { return instruments_; }
  vm::Machine& machine(unsigned device) { return *machines_[device]; }

private:
  const Model& model_;
  Memory memory_;
  std::vector<std::unique_ptr<vm::Machine>> machines_;
  Instruments instruments_;
};

/// Nothing if the variable is unset or empty. Throws unless it is a whole number in the range.
std::optional<unsigned> numberFromEnvironment(const char* name, unsigned least, unsigned most);

} // namespace vgpu::rt
