// `vgpu exec --profile` preloads this library, so that a program which times its kernels with the
// host's clocks sees what a card would take. runtime/profile/host_clock.h has the rules.
//
// Each thread's clocks are the real ones plus an offset. Deadlines that it has worked out from them
// are turned back, so that its sleeps and timed waits last as long as it means.

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/select.h> // For timeval. The type of gettimeofday in <sys/time.h> varies.

#include <algorithm>
#include <cstdint>
#include <ctime>

namespace {

constexpr int64_t kSecond = 1'000'000'000;

[[gnu::tls_model("initial-exec")]] constinit thread_local int64_t offset = 0;

/// The C library's own function of that name.
#define REAL(name)                                                                                 \
  [] {                                                                                             \
    static auto* const function = reinterpret_cast<decltype(&(name))>(findNext(#name));            \
    return function;                                                                               \
  }()

void* findNext(const char* name) {
  // On x86-64, a plain look-up may give the condition variables of glibc 2.2.
  void* found = dlvsym(RTLD_NEXT, name, "GLIBC_2.3.2");
  return found ? found : dlsym(RTLD_NEXT, name);
}

bool isWallClock(clockid_t clock) {
  return clock >= 0 && clock != CLOCK_PROCESS_CPUTIME_ID && clock != CLOCK_THREAD_CPUTIME_ID;
}

timespec shifted(timespec time, int64_t nanoseconds) {
  // What the C library refuses, and what means "never", stay as they are.
  if (time.tv_nsec < 0 || time.tv_nsec >= kSecond || time.tv_sec > INT64_MAX / kSecond / 2 ||
      time.tv_sec < 0)
    return time;
  const int64_t total = std::max<int64_t>(time.tv_sec * kSecond + time.tv_nsec + nanoseconds, 0);
  return {total / kSecond, total % kSecond};
}

/// A deadline by the real clock.
struct Deadline {
  explicit Deadline(const timespec* modelled) : real(shifted(*modelled, -offset)) {}
  operator const timespec*() const { return &real; }

  timespec real;
};

int64_t nanosecondsOf(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

/// It is 0 for the constructors of libraries that come before this one.
const int64_t start = nanosecondsOf(CLOCK_MONOTONIC);

} // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void vgpuShiftThreadClock(int64_t nanoseconds) { offset += nanoseconds; }

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const int status = REAL(clock_gettime)(clock, now);
  if (status == 0 && isWallClock(clock))
    *now = shifted(*now, offset);
  return status;
}

int timespec_get(timespec* now, int base) noexcept {
  const int status = REAL(timespec_get)(now, base);
  if (status == TIME_UTC)
    *now = shifted(*now, offset);
  return status;
}

int gettimeofday(timeval* now, void* zone) noexcept {
  const int status = REAL(gettimeofday)(now, zone);
  const int64_t microseconds = nanosecondsOf(CLOCK_REALTIME) / 1000;
  if (now)
    *now = {microseconds / 1'000'000, microseconds % 1'000'000};
  return status;
}

time_t time(time_t* result) noexcept {
  const time_t now = nanosecondsOf(CLOCK_REALTIME) / kSecond;
  if (result)
    *result = now;
  return now;
}

/// A real driver spins while it waits, so a program's CPU time follows the wall clock.
clock_t clock() noexcept {
  const int64_t elapsed = start == 0 ? 0 : nanosecondsOf(CLOCK_MONOTONIC) - start;
  return elapsed / (kSecond / CLOCKS_PER_SEC);
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  if (time && (flags & TIMER_ABSTIME) != 0 && isWallClock(clock))
    return REAL(clock_nanosleep)(clock, flags, Deadline(time), left);
  return REAL(clock_nanosleep)(clock, flags, time, left);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex, const timespec* end) {
  return REAL(pthread_cond_timedwait)(condition, mutex, Deadline(end));
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* end) {
  return REAL(pthread_cond_clockwait)(condition, mutex, clock, Deadline(end));
}

int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* end) noexcept {
  return REAL(pthread_mutex_timedlock)(mutex, Deadline(end));
}

int sem_timedwait(sem_t* semaphore, const timespec* end) {
  return REAL(sem_timedwait)(semaphore, Deadline(end));
}

int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* end) {
  return REAL(sem_clockwait)(semaphore, clock, Deadline(end));
}

} // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
