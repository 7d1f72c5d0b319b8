#include "runtime/driver/streams.h"

#include "runtime/driver/capture.h"
#include "runtime/profile/host_clock.h"
#include "runtime/profile/profiler.h"

#include <algorithm>

namespace vgpu::driver {
namespace {

constexpr uint64_t kMostQueuedTasks = 16384;

Stream& perThreadStream(Context& context) {
  auto& streams = thisThread().defaultStreams;
  for (const auto& stream : streams) {
    if (stream->contextId == context.id)
      return *stream;
  }
  std::erase_if(streams, [](const auto& stream) {
    return !stream->context->active() || stream->context->id != stream->contextId;
  });
  return *streams.emplace_back(Stream::open(context, CU_STREAM_DEFAULT));
}

bool allDone(const std::vector<rt::Ticket>& tickets) {
  return std::ranges::all_of(tickets, &rt::Ticket::done);
}

void tellInstrumentsDone(const std::vector<rt::Ticket>& tickets) {
  for (const rt::Ticket& ticket : tickets) {
    if (ticket.moment)
      instruments().hostWaited(ticket.moment->clock);
  }
}

/// A loop of polls must spend its time inside them, where the modelled clock stands still.
void answerPoll(bool done) {
  if (!done && rt::host_clock::isModelled()) {
    const Unlocked unlocked;
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  require(done, CUDA_ERROR_NOT_READY);
}

void setPriority(Stream& stream, int priority) {
  int least = 0, greatest = 0;
  driver::cuCtxGetStreamPriorityRange(&least, &greatest);
  stream.attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority = std::clamp(priority, greatest, least);
}

CUlaunchAttributeID checkedStreamAttribute(CUlaunchAttributeID id) {
  require(id == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW ||
          id == CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY || id == CU_LAUNCH_ATTRIBUTE_PRIORITY ||
          id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP ||
          id == CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN ||
          id == CU_LAUNCH_ATTRIBUTE_NVLINK_UTIL_CENTRIC_SCHEDULING);
  return id;
}

/// An event whose completion the host may ask about.
Event& observableEvent(CUevent handle) {
  Event& event = eventOf(handle);
  if (event.captured)
    refuseCapturedEvent(event);
  refuseUnsafeCall();
  return event;
}

} // namespace

std::shared_ptr<Stream> Stream::open(Context& context, unsigned flags) {
  auto stream = std::make_shared<Stream>();
  stream->owner = &context;
  stream->context = share(context);
  stream->contextId = context.id;
  stream->id = nextId();
  stream->flags = flags;
  if (!instruments().all().empty())
    stream->track_ = instruments().order().openTrack();
  return stream;
}

std::vector<rt::Ticket> Stream::implicitWaits() {
  std::erase_if(context->gates, std::mem_fn(&rt::Ticket::done));
  std::vector<rt::Ticket> waits = context->gates;
  if (isLegacy()) {
    refuseLegacyStreamDuringCapture(*context);
    for (const auto& other : context->busyStreams()) {
      if (other->isBlocking() && other.get() != this)
        waits.push_back(other->tail());
    }
  } else if (isBlocking() && context->legacyStream->busy()) {
    waits.push_back(context->legacyStream->tail());
  }
  return waits;
}

void Stream::advance(const std::vector<rt::Ticket>& after) {
  if (!track_)
    return;
  rt::StreamClock clock = last_ ? last_->clock : rt::StreamClock();
  for (const rt::Ticket& ticket : after) {
    if (ticket.moment)
      clock.join(ticket.moment->clock);
  }
  clock.join(context->gatedWork);
  if (isLegacy())
    clock.join(context->blockingWork);
  else if (const rt::MomentPtr& legacy = context->legacyStream->last_; legacy && isBlocking())
    clock.join(legacy->clock);
  last_ = instruments().order().advance(id, track_, std::move(clock));
  context->allWork.join(last_->clock);
  if (isBlocking())
    context->blockingWork.join(last_->clock);
}

rt::Ticket Stream::enqueue(rt::Task task) {
  for (rt::Ticket& wait : implicitWaits())
    task.after.push_back(std::move(wait));
  context->noteBusy(*this);
  advance(task.after);
  if (last_ && task.run) {
    task.run = [run = std::move(task.run), moment = last_] {
      const rt::MomentScope scope(moment);
      run();
    };
  }
  rt::Ticket ticket = platform().scheduler.submit(*queue_, std::move(task));
  ticket.moment = last_;
  return ticket;
}

bool Stream::claim() {
  if (!implicitWaits().empty() || !platform().scheduler.claim(*queue_))
    return false;
  advance();
  return true;
}

rt::Ticket Stream::enqueueOrDo(std::function<void()> work) {
  if (!claim())
    return enqueue({.run = std::move(work)});
  if (const rt::MomentScope scope(last_); work)
    work();
  platform().scheduler.release(*queue_);
  return tail();
}

void Stream::complete(const std::function<void()>& work) {
  refuseWhileCapturing(*this);
  const auto self = share(*this);
  const auto attempt = [&work, session = context->session] { session->attempt(work); };
  if (!claim()) {
    context->wait(enqueue({.run = attempt}));
    return;
  }
  context->noteBusy(*this);
  rt::Scheduler& scheduler = platform().scheduler;
  const rt::Ticket ticket = tail();
  {
    const rt::MomentScope scope(last_);
    const Unlocked unlocked;
    attempt();
    scheduler.release(*queue_);
  }
  tellInstrumentsDone({ticket});
  context->observe();
}

void Stream::limitBacklog() {
  if (backlog() > kMostQueuedTasks)
    waitFor({{queue_, tail().count - kMostQueuedTasks / 2}});
}

std::vector<rt::Ticket> Stream::outstanding() {
  refuseWhileCapturing(*this);
  std::vector<rt::Ticket> tickets = isLegacy() ? implicitWaits() : std::vector<rt::Ticket>();
  refuseUnsafeCall();
  tickets.push_back(tail());
  if (isLegacy() && track_)
    tickets.push_back({.moment = std::make_shared<rt::Moment>(id, 0, context->blockingWork)});
  return tickets;
}

void Stream::synchronize() {
  const std::shared_ptr<Context> waiting = context;
  waitFor(outstanding());
  waiting->observe();
}

void Event::record(Stream& stream) {
  std::shared_ptr<Time> stamp;
  std::function<void()> takeTime;
  if ((flags & CU_EVENT_DISABLE_TIMING) == 0) {
    stamp = std::make_shared<Time>();
    takeTime = [stamp, profiler = instruments().find<rt::Profiler>()] {
      if (!profiler) {
        *stamp = std::chrono::steady_clock::now();
        return;
      }
      profiler->mark([stamp](double seconds) {
        *stamp = Time(std::chrono::round<Time::duration>(std::chrono::duration<double>(seconds)));
      });
    };
  }
  ticket = stream.enqueueOrDo(std::move(takeTime));
  time = std::move(stamp);
  captured = false;
  frontier.clear();
  if (shared)
    announceRecord(*this, stream);
}

Stream& streamOf(CUstream handle) {
  if (!handle)
    handle = defaultStream() == DefaultStream::Legacy ? CU_STREAM_LEGACY : CU_STREAM_PER_THREAD;
  if (handle == CU_STREAM_LEGACY)
    return *currentContext().legacyStream;
  if (handle == CU_STREAM_PER_THREAD)
    return perThreadStream(currentContext());
  Stream& stream = find<Stream>(handle);
  stream.context->check();
  return stream;
}

Event& eventOf(CUevent handle) {
  Event& event = find<Event>(handle);
  event.context->check();
  if (event.shared)
    followOtherProcesses(event);
  return event;
}

void waitFor(const std::vector<rt::Ticket>& tickets) {
  if (!allDone(tickets)) {
    rt::Scheduler& scheduler = platform().scheduler;
    const Unlocked unlocked;
    for (const rt::Ticket& ticket : tickets)
      scheduler.wait(ticket);
  }
  tellInstrumentsDone(tickets);
}

void cuStreamCreateWithPriority(CUstream* result, unsigned flags, int priority) {
  Context& context = currentContext();
  require(result != nullptr && flags <= CU_STREAM_NON_BLOCKING);
  const std::shared_ptr<Stream> stream = Stream::open(context, flags);
  setPriority(*stream, priority);
  addObject(stream);
  *result = handleOf(*stream);
}

void cuStreamCreate(CUstream* result, unsigned flags) {
  driver::cuStreamCreateWithPriority(result, flags, 0);
}

void cuStreamDestroy_v2(CUstream handle) {
  Stream& stream = find<Stream>(handle);
  stream.context->check();
  abandonCaptureFrom(stream);
  retire(stream);
}

void cuStreamGetPriority(CUstream stream, int* priority) {
  given(priority) = streamOf(stream).attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority;
}

void cuStreamGetFlags(CUstream stream, unsigned* flags) { given(flags) = streamOf(stream).flags; }

void cuStreamGetId(CUstream stream, unsigned long long* id) { given(id) = streamOf(stream).id; }

void cuStreamGetDevice(CUstream stream, CUdevice* device) {
  given(device) = streamOf(stream).context->device;
}

void cuStreamGetCtx(CUstream stream, CUcontext* context) {
  given(context) = handleOf(*streamOf(stream).context);
}

void cuStreamGetCtx_v2(CUstream stream, CUcontext* context, CUgreenCtx* green) {
  setIfWanted(context, handleOf(*streamOf(stream).context));
  setIfWanted(green, nullptr);
}

void cuStreamGetAttribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue* value) {
  given(value) = streamOf(stream).attributes[checkedStreamAttribute(id)];
}

void cuStreamSetAttribute(CUstream stream, CUstreamAttrID id, const CUstreamAttrValue* value) {
  if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
    setPriority(streamOf(stream), given(value).priority);
  else
    streamOf(stream).attributes[checkedStreamAttribute(id)] = given(value);
}

void cuStreamCopyAttributes(CUstream to, CUstream from) {
  streamOf(to).attributes = streamOf(from).attributes;
}

void cuStreamQuery(CUstream handle) {
  Stream& stream = streamOf(handle);
  answerPoll(allDone(stream.outstanding()));
  stream.synchronize();
}

void cuStreamSynchronize(CUstream stream) { streamOf(stream).synchronize(); }

void cuStreamWaitEvent(CUstream streamHandle, CUevent eventHandle, unsigned flags) {
  Stream& stream = streamOf(streamHandle);
  Event& event = eventOf(eventHandle);
  require(flags <= CU_EVENT_WAIT_EXTERNAL);
  if (flags == CU_EVENT_WAIT_EXTERNAL) {
    require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    submit(stream, {EventWait{share(event)}});
  } else if (stream.capture || event.captured) {
    waitInCapture(stream, event);
  } else if (!event.ticket.done() || event.ticket.moment) {
    stream.enqueue({.after = {event.ticket}});
  }
}

void cuStreamAddCallback(CUstream handle, CUstreamCallback callback, void* data, unsigned flags) {
  Stream& stream = streamOf(handle);
  require(callback != nullptr && flags == 0);
  refuseWhileCapturing(stream);
  // Unlike a host function, a callback runs after a fault too, and is told of it.
  stream.enqueue({.run = [=, session = stream.context->session] {
    const InHostFunction scope;
    enterHostCode(*session);
    if (session->fault() != CUDA_ERROR_DEINITIALIZED)
      callback(handle, session->fault(), data);
  }});
}

void cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  require(function != nullptr);
  submit(streamOf(stream), {HostCall{{function, data}}});
}

void cuEventCreate(CUevent* result, unsigned flags) {
  Context& context = currentContext();
  constexpr unsigned kAllFlags =
      CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
  require(result != nullptr && flags <= kAllFlags);
  require((flags & CU_EVENT_INTERPROCESS) == 0 || (flags & CU_EVENT_DISABLE_TIMING) != 0);
  Event& event = create<Event>(&context);
  event.context = share(context);
  event.flags = flags;
  *result = handleOf(event);
}

void cuEventDestroy_v2(CUevent event) { retire(eventOf(event)); }

void cuEventRecordWithFlags(CUevent eventHandle, CUstream streamHandle, unsigned flags) {
  Stream& stream = streamOf(streamHandle);
  Event& event = eventOf(eventHandle);
  require(flags <= CU_EVENT_RECORD_EXTERNAL);
  require(event.context == stream.context, CUDA_ERROR_INVALID_HANDLE);
  if (flags == CU_EVENT_RECORD_EXTERNAL) {
    require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
    submit(stream, {EventRecord{share(event)}});
  } else if (stream.capture) {
    recordInCapture(stream, event);
  } else {
    event.record(stream);
  }
}

void cuEventRecord(CUevent event, CUstream stream) {
  driver::cuEventRecordWithFlags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

void cuCtxRecordEvent(CUcontext contextHandle, CUevent eventHandle) {
  Context& context = contextOf(contextHandle);
  Event& event = eventOf(eventHandle);
  require(event.context.get() == &context, CUDA_ERROR_INVALID_HANDLE);
  refuseToSynchronizeCaptures(context);
  const std::shared_ptr<Stream> afterAll = Stream::open(context, CU_STREAM_NON_BLOCKING);
  afterAll->enqueue({.after = context.outstanding()});
  event.record(*afterAll);
}

void cuCtxWaitEvent(CUcontext handle, CUevent event) {
  Context& context = contextOf(handle);
  refuseToSynchronizeCaptures(context);
  context.addGate(observableEvent(event).ticket);
}

void cuEventQuery(CUevent handle) {
  Event& event = observableEvent(handle);
  answerPoll(event.ticket.done());
  event.context->wait(event.ticket);
}

void cuEventSynchronize(CUevent handle) {
  const Event& event = observableEvent(handle);
  event.context->wait(event.ticket);
}

void cuEventElapsedTime_v2(float* milliseconds, CUevent startHandle, CUevent endHandle) {
  const Event &start = observableEvent(startHandle), &end = observableEvent(endHandle);
  require(start.time && end.time && start.context == end.context, CUDA_ERROR_INVALID_HANDLE);
  require(start.ticket.done() && end.ticket.done(), CUDA_ERROR_NOT_READY);
  if (auto* profiler = instruments().find<rt::Profiler>())
    profiler->settle();
  given(milliseconds) = std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
}

} // namespace vgpu::driver
