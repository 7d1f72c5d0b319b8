// The order that streams, events and the host's waits put on a device's work, as vector clocks.
// It follows from the program's calls alone, whenever the work happens to run.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

namespace vgpu::rt {

/// For each track, how many of its operations are known to have finished.
struct StreamClock {
  std::vector<uint64_t> counts;

  uint64_t operator[](size_t track) const { return track < counts.size() ? counts[track] : 0; }
  void join(const StreamClock& other);
};

/// One operation's place in the order.
struct Moment {
  uint64_t stream = 0; ///< As `cuStreamGetId` gives it.
  size_t track = 0;    ///< The stream's entry in clocks. A later stream may take it over.
  StreamClock clock;   ///< All that it follows, and itself.
  uint64_t number = 0; ///< It counts the operations of all streams.
  double issued = 0;   ///< By the modelled clock of the host.

  bool knownTo(const StreamClock& later) const { return later[track] >= clock[track]; }
};
using MomentPtr = std::shared_ptr<const Moment>;

/// Safe to share between threads. The host's threads count as one.
class StreamOrder {
public:
  /// A stream holds this for as long as it lives.
  using Track = std::shared_ptr<const size_t>;

  Track openTrack();
  /// A new operation, which follows `after` and all that the host has waited for.
  MomentPtr advance(uint64_t stream, const Track& track, StreamClock after);
  void hostLearns(const StreamClock& finished);
  StreamClock host() const;
  size_t tracks() const;

  /// False once a stream has waited for a word of memory, which orders work in ways not seen here.
  std::atomic<bool> complete = true;

private:
  mutable std::mutex mutex_;
  std::vector<Track> tracks_;
  StreamClock issued_, host_;
  uint64_t moments_ = 0;
};

/// Tells instruments which operation the calling thread is performing, while it lasts.
class MomentScope {
public:
  explicit MomentScope(MomentPtr moment);
  MomentScope(const MomentScope&) = delete;
  ~MomentScope();

  /// Null outside streams, as in the C++ API, whose calls are all synchronous.
  static MomentPtr current();

private:
  MomentPtr moment_;
  const MomentScope* outer_;
};

} // namespace vgpu::rt
