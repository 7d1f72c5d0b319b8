// The state of the whole process: its devices, their contexts, and each thread's current one.
#pragma once

#include "runtime/context.h"
#include "runtime/driver/objects.h"
#include "runtime/scheduler.h"
#include "runtime/status.h"

#include <algorithm>
#include <array>
#include <unordered_set>
#include <utility>

namespace vgpu::driver {

class Stream;
using rt::text;

/// The part of a context that queued work shares. It lasts from the context's start to its reset.
class Session : public rt::Context {
public:
  Session(std::shared_ptr<rt::Hardware> hardware, unsigned device);

  /// After a failure, which it reports, all further work is dropped.
  template <class Work> void attempt(const Work& work) {
    if (fault() != CUDA_SUCCESS)
      return;
    try {
      work();
    } catch (...) {
      failWithCurrentException();
    }
  }
  /// For work that waits on what gives no signal, such as a word in memory.
  void pollUntil(const std::function<bool()>& condition) const;
  CUresult fault() const { return fault_.load(std::memory_order_acquire); }
  /// Drops all work. False if that has happened before.
  bool abandon(CUresult reason);

  /// Texture and surface objects that are destroyed, but that queued kernels may still use.
  std::unordered_set<uint64_t> retiredTextures;

private:
  void failWithCurrentException();

  std::atomic<CUresult> fault_ = CUDA_SUCCESS;
};

class Context final : public Object {
public:
  using Handle = CUcontext;

  bool active() const { return session != nullptr; }
  void start();
  /// Waits for its work, then frees all that it owns.
  void reset();

  /// Throws the sticky error.
  void check() const { require(stickyError_ == CUDA_SUCCESS, stickyError_); }
  /// The host has seen work end: kernels' output appears, and a fault becomes the sticky error.
  /// Until then a fault stays unseen, so which call reports it does not depend on timing.
  void observe();
  std::vector<rt::Ticket> outstanding();
  void wait(const rt::Ticket& ticket);
  void synchronize();
  /// Waits for all its streams, and throws nothing.
  void drain();

  /// The streams that may have unfinished work.
  const std::vector<std::shared_ptr<Stream>>& busyStreams();
  void noteBusy(Stream& stream);
  void addGate(const rt::Ticket& ticket);

  unsigned device = 0;
  unsigned flags = 0;
  bool primary = false;
  unsigned retains = 0;
  bool heldByRuntime = false;

  uint64_t id = 0; ///< New with each start.
  std::shared_ptr<Session> session;
  std::shared_ptr<Stream> legacyStream;
  std::vector<rt::Ticket> gates; ///< New work in any of its streams waits for these.
  std::array<size_t, CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1> limits{};
  CUfunc_cache cacheConfig = CU_FUNC_CACHE_PREFER_NONE;
  bool mayPrint = false; ///< It has launched from a module that calls `printf`.
  /// For instruments: the work of all its streams, and of those that take turns with the legacy
  /// one.
  rt::StreamClock allWork, blockingWork;
  rt::StreamClock gatedWork; ///< What `gates` have ever stood for.

private:
  CUresult stickyError_ = CUDA_SUCCESS;
  std::vector<std::shared_ptr<Stream>> busy_;
  size_t pruneAt_ = 0;
};

struct Platform {
  std::shared_ptr<rt::Hardware> hardware;
  rt::Scheduler scheduler;
  std::vector<std::shared_ptr<Context>> primaries; ///< By device.
  std::vector<std::shared_ptr<Context>> activeContexts;
  bool blockingLaunches = false;
  uint64_t lastId = 0;
};

struct ThreadState {
  std::vector<std::shared_ptr<Context>> contexts;      ///< The current one is last.
  std::vector<std::shared_ptr<Stream>> defaultStreams; ///< One for each context that it has used.
  CUstreamCaptureMode captureMode = CU_STREAM_CAPTURE_MODE_GLOBAL;
};

/// Throws unless the driver is initialised.
Platform& platform();
inline rt::Memory& memory() { return platform().hardware->memory(); }
inline rt::Instruments& instruments() { return platform().hardware->instruments(); }
inline const rt::Model& model() { return platform().hardware->model(); }
inline uint64_t nextId() { return ++platform().lastId; }
unsigned checkedDevice(CUdevice device);

ThreadState& thisThread();
Caller caller();
DefaultStream defaultStream();

/// Throws if there is none, or if it has a sticky error.
Context& currentContext();
/// The current one for a null handle.
Context& contextOf(CUcontext handle);

void drainAllContexts();

/// Surrounds a stream's call of the program's function, which may not call CUDA in its turn.
class InHostFunction {
public:
  InHostFunction();
  InHostFunction(const InHostFunction&) = delete;
  ~InHostFunction();
};

/// Lets other threads in while this one waits. Whatever it has not shared may be gone afterwards.
class Unlocked {
public:
  Unlocked();
  Unlocked(const Unlocked&) = delete;
  ~Unlocked();
};

} // namespace vgpu::driver
