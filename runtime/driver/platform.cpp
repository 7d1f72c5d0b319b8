#include "runtime/driver/platform.h"

#include "runtime/debug/link.h"
#include "runtime/driver/console.h"
#include "runtime/driver/streams.h"
#include "runtime/profile/host_clock.h"
#include "vm/instruction_set.h"

#include <pthread.h>

#include <cstdlib>
#include <unordered_map>

namespace vgpu::driver {
namespace {

enum class Phase : uint8_t { Running, Exiting, Forked };

struct Call {
  Caller caller;
  DefaultStream stream;
};

// Programs call CUDA from their own static constructors and destructors, so nothing here has
// either: it is made on first use and never destroyed.
constinit std::mutex lock;
constinit std::atomic<Phase> phase = Phase::Running;
constinit Platform* thePlatform = nullptr;
constinit thread_local const Call* currentCall = nullptr;
constinit thread_local ThreadState* threadState = nullptr;
constinit thread_local bool inHostFunction = false;

/// A call may come from within another, through the program's callbacks.
class CallScope {
public:
  explicit CallScope(Call call) : call_(call), outer_(std::exchange(currentCall, &call_)) {
    if (!outer_)
      lock.lock();
  }
  CallScope(const CallScope&) = delete;
  ~CallScope() {
    currentCall = outer_;
    if (!outer_)
      lock.unlock();
  }

private:
  Call call_;
  const Call* outer_;
};

std::unordered_map<const void*, std::shared_ptr<Object>>& objects() {
  static auto& table = *new std::unordered_map<const void*, std::shared_ptr<Object>>;
  return table;
}

/// Gives a short kernel the time to print, so that its user can be told why nothing appears.
void waitBrieflyForOutput(Context& context) {
  constexpr int kMilliseconds = 100;
  for (int waited = 0; waited < kMilliseconds; ++waited) {
    if (!context.mayPrint || hasHeldOutput() || context.busyStreams().empty())
      return;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

/// As on a card, work that nobody waited for is dropped. It must have stopped before the process
/// destroys the static objects that it uses.
void stopAtExit() {
  if (phase == Phase::Forked)
    return;
  const CallScope scope({Caller::Driver, DefaultStream::Legacy});
  // A user may be looking at that work.
  if (debug::isDebugged())
    drainAllContexts();
  phase = Phase::Exiting;
  for (const auto& context : thePlatform->activeContexts) {
    waitBrieflyForOutput(*context);
    context->session->abandon(CUDA_ERROR_DEINITIALIZED);
    context->session->waitUntilNoneRuns();
  }
  if (hasHeldOutput()) {
    say("the program ended without waiting for its kernels, so what they print is lost, as on a "
        "GPU; call cudaDeviceSynchronize() first");
  }
  thePlatform->hardware->instruments().finish();
}

int statusAfter(void (*body)(const void*), const void* closure) {
  try {
    body(closure);
    return CUDA_SUCCESS;
  } catch (const std::exception& exception) {
    report(exception);
    return statusOf(exception);
  }
}

void initialise() {
  const DeviceOptions options = DeviceOptions::fromEnvironment();
  const unsigned devices =
      rt::numberFromEnvironment("VGPU_DEVICES", 1, rt::kMaxDevices).value_or(1);
  auto made = std::make_unique<Platform>();
  if (options.analysis.profile)
    rt::host_clock::startModelling();
  const char* blocking = std::getenv("CUDA_LAUNCH_BLOCKING");
  made->blockingLaunches = blocking && std::string_view(blocking) == "1";
  made->hardware = std::make_shared<rt::Hardware>(options, devices);
  thePlatform = made.release();
  for (unsigned device = 0; device < devices; ++device) {
    Context& primary = create<Context>();
    primary.device = device;
    primary.primary = true;
    thePlatform->primaries.push_back(share(primary));
  }
  explainHostAccessesTo(memory().deviceAddresses());
  pthread_atfork(nullptr, nullptr, [] { phase = Phase::Forked; });
  vm::formTable(); // Made before the handler is registered, it is destroyed after that has run.
  std::atexit(stopAtExit);
}

void initialiseOnce() {
  try {
    if (!thePlatform)
      initialise();
  } catch (const rt::Failure& failure) {
    fail(CUDA_ERROR_NO_DEVICE, failure.what());
  }
}

} // namespace

int call(Caller caller, DefaultStream stream, void (*body)(const void*), const void* closure) {
  if (caller == Caller::Stateless)
    return statusAfter(body, closure);
  if (inHostFunction) {
    say("a host function in a stream or a graph may not call CUDA");
    return CUDA_ERROR_NOT_PERMITTED;
  }
  if (phase == Phase::Forked) {
    // The child has none of the threads, and may have inherited any mutex in a locked state.
    explainFork();
    return CUDA_ERROR_NOT_INITIALIZED;
  }
  const rt::host_clock::Call uncounted;
  const CallScope scope({caller, stream});
  return phase == Phase::Exiting ? CUDA_ERROR_DEINITIALIZED : statusAfter(body, closure);
}

void fail(int status) { fail(status, ""); }

void fail(int status, const std::string& message) {
  throw rt::Failure(static_cast<rt::Status>(status), message);
}

InHostFunction::InHostFunction() {
  flushOutput();
  inHostFunction = true;
}

InHostFunction::~InHostFunction() { inHostFunction = false; }

Unlocked::Unlocked() { lock.unlock(); }

Unlocked::~Unlocked() { lock.lock(); }

Caller caller() { return currentCall->caller; }

DefaultStream defaultStream() { return currentCall->stream; }

ThreadState& thisThread() {
  // Unlike a thread_local object, this outlasts the main thread's static destructors.
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void*) { delete std::exchange(threadState, nullptr); });
    return made;
  }();
  if (!threadState) {
    threadState = new ThreadState;
    pthread_setspecific(key, threadState);
  }
  return *threadState;
}

Platform& platform() {
  if (!thePlatform) {
    require(caller() == Caller::Runtime, CUDA_ERROR_NOT_INITIALIZED);
    initialiseOnce();
  }
  return *thePlatform;
}

unsigned checkedDevice(CUdevice device) {
  require(static_cast<unsigned>(device) < platform().hardware->devices(),
          CUDA_ERROR_INVALID_DEVICE);
  return device;
}

void addObject(std::shared_ptr<Object> object) {
  platform();
  const Object* handle = object.get();
  objects().emplace(handle, std::move(object));
}

Object* findObject(const void* handle) {
  platform();
  const auto found = objects().find(handle);
  return found == objects().end() ? nullptr : found->second.get();
}

void retire(const Object& object) { objects().extract(&object); }

void retireAllOf(const Context& owner) {
  std::erase_if(objects(), [&](const auto& entry) { return entry.second->owner == &owner; });
}

void cuInit(unsigned flags) {
  require(flags == 0);
  initialiseOnce();
}

void cuDriverGetVersion(int* version) { given(version) = CUDA_VERSION; }

// These mark a stretch for an attached profiler, and do nothing without one.
void cuProfilerStart() { currentContext(); }

void cuProfilerStop() { currentContext(); }

} // namespace vgpu::driver
