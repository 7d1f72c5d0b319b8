// Streams and events.
#pragma once

#include "runtime/driver/platform.h"

#include <chrono>

namespace vgpu::driver {

struct Capture;
class Node;
struct SharedEvent;

/// The nodes that the next captured one will follow.
using Frontier = std::vector<std::shared_ptr<Node>>;
using LaunchAttributes = std::map<CUlaunchAttributeID, CUlaunchAttributeValue>;

class Stream final : public Object {
public:
  using Handle = CUstream;

  /// One that has no handle yet.
  static std::shared_ptr<Stream> open(Context& context, unsigned flags);

  bool isLegacy() const { return this == context->legacyStream.get(); }
  /// It takes turns with the legacy default stream.
  bool isBlocking() const { return (flags & CU_STREAM_NON_BLOCKING) == 0; }
  bool busy() const { return queue_->backlog() != 0; }
  uint64_t backlog() const { return queue_->backlog(); }
  rt::Ticket tail() const { return {queue_, queue_->tail().count, last_}; }

  rt::Ticket enqueue(rt::Task task);
  /// Does short work at once if nothing comes before it, or else queues it.
  rt::Ticket enqueueOrDo(std::function<void()> work);
  /// Waits for the stream's turn, then for the work.
  void complete(const std::function<void()>& work);
  /// Lets the device catch up with a host that is far ahead, as a card's full queue does.
  void limitBacklog();
  /// What a synchronisation waits for.
  std::vector<rt::Ticket> outstanding();
  void synchronize();

  std::shared_ptr<Context> context;
  uint64_t contextId = 0, id = 0;
  unsigned flags = 0;
  LaunchAttributes attributes;
  bool listedAsBusy = false;

  std::shared_ptr<Capture> capture;
  Frontier frontier;
  std::vector<CUgraphNode> frontierHandles; ///< Storage for cuStreamGetCaptureInfo.
  std::vector<CUgraphEdgeData> frontierEdges;

private:
  /// The unfinished work of other streams that new work must follow.
  std::vector<rt::Ticket> implicitWaits();
  bool claim();
  /// Gives the next operation its place in the order that instruments see.
  void advance(const std::vector<rt::Ticket>& after = {});

  std::shared_ptr<rt::Queue> queue_ = std::make_shared<rt::Queue>();
  rt::StreamOrder::Track track_;
  rt::MomentPtr last_;
};

class Event final : public Object {
public:
  using Handle = CUevent;
  using Time = std::chrono::steady_clock::time_point;

  void record(Stream& stream);

  std::shared_ptr<Context> context;
  unsigned flags = 0;
  rt::Ticket ticket;
  std::shared_ptr<const Time> time; ///< Valid once the ticket is done.

  std::shared_ptr<SharedEvent> shared; ///< If other processes have it too.

  /// Set instead of the ticket, if it was last recorded in a capture.
  std::weak_ptr<Capture> capture;
  bool captured = false;
  Frontier frontier;
};

/// Comes before a stream calls a function of the program.
void enterHostCode(const Session& session);
/// Also takes the handles of default streams. Throws the context's sticky error.
Stream& streamOf(CUstream handle);
Event& eventOf(CUevent handle);
/// For a shared event: tells other processes of its latest record, and takes note of theirs.
void announceRecord(Event& event, Stream& stream);
void followOtherProcesses(Event& event);
/// Without the lock, if it must wait at all.
void waitFor(const std::vector<rt::Ticket>& tickets);

} // namespace vgpu::driver
