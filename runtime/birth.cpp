#include "runtime/birth.h"

#include "runtime/status.h"

#include <pthread.h>

namespace vgpu::rt {
namespace {

/// Between the first process and this one. It changes only while there is one thread.
unsigned forks = 0;

} // namespace

Birth::Birth() : forks_(forks) {
  [[maybe_unused]] static const int counting = pthread_atfork(nullptr, nullptr, [] { ++forks; });
}

bool Birth::inherited() const { return forks_ != forks; }

void Birth::refuseIfInherited() const {
  if (inherited())
    throw Failure(Status::InvalidValue,
                  "this device was made before the process forked; make a new one");
}

} // namespace vgpu::rt
