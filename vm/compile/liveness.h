// Which values a thread still needs at each point of a routine. Invariant ones are left out.
#pragma once

#include "vm/compile/routine.h"

namespace vgpu::vm {

/// A set that is quick to change, to clear and to walk.
class ValueSet {
public:
  explicit ValueSet(size_t values) : positions_(values) {}

  bool contains(Value value) const {
    const uint32_t position = positions_[value.id];
    return position < members_.size() && members_[position] == value;
  }
  void insert(Value value);
  void erase(Value value);
  void clear() { members_.clear(); }
  auto begin() const { return members_.begin(); }
  auto end() const { return members_.end(); }

private:
  Values members_;
  std::vector<uint32_t> positions_;
};

class Liveness {
public:
  explicit Liveness(const Routine& routine);

  const Values& atEntry(uint32_t block) const { return entering_[block]; }

  /// Starts at the end of a block. The set is valid until the next call.
  const ValueSet& atExit(uint32_t block);
  /// Moves that set from just after a step to just before it.
  void stepBack(const Step& step);

private:
  const Routine& routine_;
  std::vector<Values> entering_;
  ValueSet live_;
};

} // namespace vgpu::vm
