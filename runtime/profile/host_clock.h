// The time that a host thread would see beside a real card. Its own code takes real time; a CUDA
// call takes what the model says, however long vgpu needs for it.
//
// Each thread has its own clock, so that none runs backwards. In a program that `vgpu` started,
// libvgpu_clock.so makes the C library's clocks follow it.
#pragma once

namespace vgpu::rt::host_clock {

/// From now on, and for the whole process.
void startModelling();
bool isModelled();

/// Lasts as long as a CUDA call. The thread's clock stands still in it, except as below.
class Call {
public:
  Call();
  Call(const Call&) = delete;
  ~Call();

private:
  bool outermost_;
};

/// Returns the seconds at which an operation is queued. A call pays once, even for a whole graph.
double issue();
/// The thread has waited for work that ended at that time.
void waitUntil(double seconds);

} // namespace vgpu::rt::host_clock
