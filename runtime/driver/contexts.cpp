// Contexts: their lives, each thread's stack of them, their limits, and peer access.
#include "runtime/driver/allocations.h"
#include "runtime/driver/capture.h"
#include "runtime/driver/console.h"

#include <algorithm>

namespace vgpu::driver {
namespace {

constexpr size_t kMostStackBytes = 512 * rt::kKB;
constexpr int kGreatestPriority = -5;

Context* topOfStack() {
  platform();
  const auto& stack = thisThread().contexts;
  return stack.empty() ? nullptr : stack.back().get();
}

Context& primaryOf(CUdevice device) { return *platform().primaries[checkedDevice(device)]; }

void holdForRuntime(Context& primary) {
  if (!std::exchange(primary.heldByRuntime, true))
    ++primary.retains;
  if (!primary.active())
    primary.start();
}

void makeCurrent(Context& context) {
  auto& stack = thisThread().contexts;
  if (!stack.empty())
    stack.pop_back();
  stack.push_back(share(context));
}

Context& findContext(CUcontext handle) { return find<Context>(handle, CUDA_ERROR_INVALID_CONTEXT); }

unsigned checkedFlags(unsigned flags) {
  const unsigned scheduling = flags & CU_CTX_SCHED_MASK;
  require(flags <= CU_CTX_FLAGS_MASK && (scheduling & (scheduling - 1)) == 0);
  return flags;
}

size_t& limitOf(Context& context, CUlimit limit) {
  require(limit < CU_LIMIT_MAX);
  const bool gone = limit == CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH && model().architecture >= 90;
  require(limit < context.limits.size() && !gone, CUDA_ERROR_UNSUPPORTED_LIMIT);
  return context.limits[limit];
}

/// What a card makes of a request.
size_t grantedLimit(CUlimit limit, size_t asked) {
  switch (limit) {
  case CU_LIMIT_STACK_SIZE:
    require(asked <= kMostStackBytes);
    return rt::roundUp(asked, 16);
  case CU_LIMIT_PRINTF_FIFO_SIZE:
    return std::max<size_t>(asked, 512 * rt::kKB);
  case CU_LIMIT_MALLOC_HEAP_SIZE:
    require(asked <= model().memoryBytes, CUDA_ERROR_OUT_OF_MEMORY);
    return std::max<size_t>(rt::roundUp(asked, 64 * rt::kKB), 4 * rt::kMB);
  case CU_LIMIT_MAX_L2_FETCH_GRANULARITY:
    require(asked <= 128);
    return asked;
  case CU_LIMIT_PERSISTING_L2_CACHE_SIZE:
    require(asked <= model().persistingL2Bytes);
    return asked;
  default:
    return asked;
  }
}

void setPeerAccess(CUcontext peerHandle, bool enable) {
  const unsigned device = currentContext().device, peer = findContext(peerHandle).device;
  require(peer != device,
          enable ? CUDA_ERROR_PEER_ACCESS_UNSUPPORTED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  require(memory().reaches(device, peer) != enable,
          enable ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
  memory().setReach(device, peer, enable);
}

void endPeerAccess(unsigned device) {
  for (unsigned peer = 0; peer < platform().hardware->devices(); ++peer) {
    if (peer == device)
      continue;
    memory().setReach(device, peer, false);
    memory().setReach(peer, device, false);
  }
}

} // namespace

Session::Session(std::shared_ptr<rt::Hardware> hardware, unsigned device)
    : rt::Context(std::move(hardware), device, holdOutput) {}

bool Session::abandon(CUresult reason) {
  CUresult none = CUDA_SUCCESS;
  const bool first = fault_.compare_exchange_strong(none, reason);
  halt();
  return first;
}

void Session::pollUntil(const std::function<bool()>& condition) const {
  while (!condition() && fault() == CUDA_SUCCESS)
    std::this_thread::sleep_for(std::chrono::microseconds(20));
}

void Session::failWithCurrentException() {
  try {
    throw;
  } catch (const std::exception& exception) {
    if (abandon(static_cast<CUresult>(statusOf(exception))))
      report(exception);
  }
}

void Context::start() {
  id = nextId();
  session = std::make_shared<Session>(platform().hardware, device);
  legacyStream = Stream::open(*this, CU_STREAM_DEFAULT);
  limits[CU_LIMIT_STACK_SIZE] = rt::kKB;
  limits[CU_LIMIT_PRINTF_FIFO_SIZE] = model().multiprocessors * 64 * rt::kKB;
  limits[CU_LIMIT_MALLOC_HEAP_SIZE] = session->heap().capacity();
  limits[CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH] = 2;
  limits[CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048;
  limits[CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64;
  limits[CU_LIMIT_PERSISTING_L2_CACHE_SIZE] = model().persistingL2Bytes / 10 * 3;
  platform().activeContexts.push_back(share(*this));
}

void Context::reset() {
  const auto self = share(*this);
  drain();
  if (!active())
    return;
  flushOutput();
  abandonCapturesIn(*this);
  retireAllOf(*this);
  freeBlocksOf(*this);
  std::erase(platform().activeContexts, self);
  const auto onThisDevice = [this](const auto& other) { return other->device == device; };
  if (std::ranges::none_of(platform().activeContexts, onThisDevice))
    endPeerAccess(device);
  session->abandon(CUDA_ERROR_CONTEXT_IS_DESTROYED);
  session.reset();
  legacyStream.reset();
  busy_.clear();
  gates.clear();
  stickyError_ = CUDA_SUCCESS;
}

void Context::observe() {
  flushOutput();
  releaseUnusedPoolMemory();
  require(active(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  stickyError_ = session->fault();
  check();
}

void Context::wait(const rt::Ticket& ticket) {
  const auto self = share(*this);
  waitFor({ticket});
  observe();
}

std::vector<rt::Ticket> Context::outstanding() {
  std::vector<rt::Ticket> tickets;
  for (const auto& stream : busyStreams())
    tickets.push_back(stream->tail());
  if (!allWork.counts.empty())
    tickets.push_back({.moment = std::make_shared<rt::Moment>(0, 0, allWork)});
  return tickets;
}

void Context::drain() {
  const auto self = share(*this);
  waitFor(outstanding());
}

void drainAllContexts() {
  for (const auto& context : std::vector(platform().activeContexts))
    context->drain();
}

void Context::synchronize() {
  const auto self = share(*this);
  refuseToSynchronizeCaptures(*this);
  drain();
  observe();
}

const std::vector<std::shared_ptr<Stream>>& Context::busyStreams() {
  std::erase_if(busy_, [](const auto& stream) { return !(stream->listedAsBusy = stream->busy()); });
  pruneAt_ = 2 * busy_.size() + 16;
  return busy_;
}

void Context::addGate(const rt::Ticket& ticket) {
  gates.push_back(ticket);
  if (ticket.moment)
    gatedWork.join(ticket.moment->clock);
}

void Context::noteBusy(Stream& stream) {
  if (stream.listedAsBusy)
    return;
  if (busy_.size() >= pruneAt_)
    busyStreams();
  stream.listedAsBusy = true;
  busy_.push_back(share(stream));
}

Context& currentContext() {
  if (!topOfStack() && caller() == Caller::Runtime)
    selectDevice(0);
  Context* context = topOfStack();
  require(context != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  if (context->primary && caller() == Caller::Runtime)
    holdForRuntime(*context);
  require(context->active(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  context->check();
  return *context;
}

Context& contextOf(CUcontext handle) {
  if (!handle)
    return currentContext();
  Context& context = findContext(handle);
  require(context.active(), CUDA_ERROR_CONTEXT_IS_DESTROYED);
  context.check();
  return context;
}

void requireContext() { currentContext(); }

CUcontext runtimeContext(CUdevice device) {
  holdForRuntime(primaryOf(device));
  return handleOf(primaryOf(device));
}

void selectDevice(CUdevice device) { makeCurrent(findContext(runtimeContext(device))); }

CUdevice selectedDevice() { return topOfStack() ? topOfStack()->device : 0; }

void cuDevicePrimaryCtxRetain(CUcontext* result, CUdevice device) {
  Context& primary = primaryOf(device);
  given(result) = handleOf(primary);
  if (!primary.active())
    primary.start();
  ++primary.retains;
}

void cuDevicePrimaryCtxRelease_v2(CUdevice device) {
  Context& primary = primaryOf(device);
  require(primary.retains > 0, CUDA_ERROR_INVALID_CONTEXT);
  if (--primary.retains > 0)
    return;
  primary.heldByRuntime = false;
  primary.reset();
}

void cuDevicePrimaryCtxReset_v2(CUdevice device) { primaryOf(device).reset(); }

void cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags) {
  primaryOf(device).flags = checkedFlags(flags);
}

void cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  given(flags) = primaryOf(device).flags;
  given(active) = primaryOf(device).active();
}

void cuCtxCreate_v2(CUcontext* result, unsigned flags, CUdevice device) {
  checkedDevice(device);
  checkedFlags(flags);
  require(result != nullptr);
  Context& context = create<Context>();
  context.device = device;
  context.flags = flags;
  context.start();
  thisThread().contexts.push_back(share(context));
  *result = handleOf(context);
}

void cuCtxCreate_v3(CUcontext* result, CUexecAffinityParam* affinities, int count, unsigned flags,
                    CUdevice device) {
  require(!affinities || count == 0, CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
  driver::cuCtxCreate_v2(result, flags, device);
}

void cuCtxCreate_v4(CUcontext* result, CUctxCreateParams* parameters, unsigned flags,
                    CUdevice device) {
  const CUctxCreateParams asked = parameters ? *parameters : CUctxCreateParams{};
  if (asked.cigParams)
    fail(CUDA_ERROR_NOT_SUPPORTED, "contexts that are shared with graphics are not supported");
  driver::cuCtxCreate_v3(result, asked.execAffinityParams, asked.numExecAffinityParams, flags,
                         device);
}

void cuCtxDestroy_v2(CUcontext handle) {
  platform();
  require(handle != nullptr);
  const auto context = share(findContext(handle));
  require(!context->primary, CUDA_ERROR_INVALID_CONTEXT);
  if (topOfStack() == context.get())
    thisThread().contexts.pop_back();
  retire(*context);
  context->reset();
}

void cuCtxDetach(CUcontext handle) { driver::cuCtxDestroy_v2(handle); }

void cuCtxPushCurrent_v2(CUcontext handle) {
  platform();
  require(handle != nullptr);
  thisThread().contexts.push_back(share(findContext(handle)));
}

void cuCtxPopCurrent_v2(CUcontext* popped) {
  require(topOfStack() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  setIfWanted(popped, handleOf(*topOfStack()));
  thisThread().contexts.pop_back();
}

void cuCtxSetCurrent(CUcontext handle) {
  if (handle)
    makeCurrent(findContext(handle));
  else if (topOfStack())
    thisThread().contexts.pop_back();
}

void cuCtxGetCurrent(CUcontext* result) {
  given(result) = topOfStack() ? handleOf(*topOfStack()) : nullptr;
}

void cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  require(handle || topOfStack(), CUDA_ERROR_INVALID_CONTEXT);
  given(device) = (handle ? findContext(handle) : *topOfStack()).device;
}

void cuCtxGetDevice(CUdevice* device) { driver::cuCtxGetDevice_v2(device, nullptr); }

void cuCtxGetFlags(unsigned* flags) {
  const Context& context = currentContext();
  given(flags) = context.flags | (context.primary ? CU_CTX_MAP_HOST : 0);
}

void cuCtxSetFlags(unsigned flags) { currentContext().flags = checkedFlags(flags); }

void cuCtxGetId(CUcontext handle, unsigned long long* id) { given(id) = contextOf(handle).id; }

void cuCtxGetApiVersion(CUcontext handle, unsigned* version) {
  contextOf(handle);
  given(version) = 3020; // The last release that changed what a context means.
}

void cuCtxSynchronize() { currentContext().synchronize(); }

void cuCtxSynchronize_v2(CUcontext handle) { contextOf(handle).synchronize(); }

void cuCtxGetLimit(size_t* value, CUlimit limit) {
  given(value) = limitOf(currentContext(), limit);
}

void cuCtxSetLimit(CUlimit limit, size_t value) {
  Context& context = currentContext();
  size_t& stored = limitOf(context, limit);
  value = grantedLimit(limit, value);
  if (limit == CU_LIMIT_STACK_SIZE)
    context.session->setStackBytes(value);
  if (limit == CU_LIMIT_MALLOC_HEAP_SIZE) {
    context.drain();
    require(context.active() && context.session->heap().setCapacity(value));
  }
  stored = value;
}

void cuCtxGetCacheConfig(CUfunc_cache* config) { given(config) = currentContext().cacheConfig; }

void cuCtxSetCacheConfig(CUfunc_cache config) {
  require(config <= CU_FUNC_CACHE_PREFER_EQUAL);
  currentContext().cacheConfig = config;
}

// Banks have been four bytes wide, whatever is asked, since Maxwell.
void cuCtxGetSharedMemConfig(CUsharedconfig* config) {
  currentContext();
  given(config) = CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE;
}

void cuCtxSetSharedMemConfig(CUsharedconfig config) {
  currentContext();
  require(config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE);
}

// What a cache keeps changes no result.
void cuCtxResetPersistingL2Cache() { currentContext(); }

void cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  currentContext();
  setIfWanted(least, 0);
  setIfWanted(greatest, kGreatestPriority);
}

void cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
  require(flags == 0);
  setPeerAccess(peer, true);
}

void cuCtxDisablePeerAccess(CUcontext peer) { setPeerAccess(peer, false); }

} // namespace vgpu::driver
