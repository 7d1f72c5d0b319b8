// Tells what a process made from what it inherited through `fork`, whose threads it lacks.
#pragma once

namespace vgpu::rt {

class Birth {
public:
  Birth();

  /// Such an object can neither run nor be shut down, so it must be left as it is.
  bool inherited() const;
  void refuseIfInherited() const;

private:
  unsigned forks_;
};

} // namespace vgpu::rt
