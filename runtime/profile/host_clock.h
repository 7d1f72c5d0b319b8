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

/// Spends the time that it takes to queue an operation, and returns the clock's seconds.
double issue();
/// The thread has waited for work that ended at that time.
void waitUntil(double seconds);

} // namespace vgpu::rt::host_clock
