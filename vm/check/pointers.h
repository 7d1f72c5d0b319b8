// Works out, before a launch runs, which array each access's pointer came from. An overrun can land
// in a valid neighbour, and only the pointer's origin shows it.
//
// It follows registers without regard to control flow, which loses little in what compilers emit.
// Where it cannot be sure of an array, there is none.
#pragma once

#include "vm/check/buffers.h"
#include "vm/machine.h"

#include <set>
#include <unordered_map>
#include <unordered_set>

namespace vgpu::vm::check {

struct Array {
  ptx::Space space;
  uint64_t begin; ///< Its address in its space. In shared memory, without a rank.
  uint64_t size;
  std::string name; ///< Such as "shared variable 'tile'".
};

/// The static arrays of the launch in rising order, then its dynamic memory if it has any.
std::vector<Array> sharedArraysOf(const Launch& launch);

class Pointers {
public:
  Pointers(const Launch& launch, const DeviceState& device);

  /// For `ld`, `st`, `atom` and `red`. May be null.
  const Array* arrayOf(const ptx::Instruction* access) const;
  /// If not, the kernel's reads of the buffer cannot race.
  bool mayWrite(const Buffer& buffer) const {
    return writesAnywhere_ || written_.contains(buffer.facts.address);
  }
  bool dropsResult(const ptx::Instruction* atomic) const { return dropped_.contains(atomic); }

private:
  class Flow;

  std::map<std::tuple<ptx::Space, uint64_t, uint64_t>, Array> arrays_;
  std::unordered_map<const ptx::Instruction*, const Array*> accesses_;
  std::unordered_set<const ptx::Instruction*> dropped_;
  std::set<uint64_t> written_;
  bool writesAnywhere_ = false;
};

} // namespace vgpu::vm::check
