#include "runtime/stream_order.h"

#include "runtime/profile/host_clock.h"

#include <algorithm>
#include <utility>

namespace vgpu::rt {
namespace {

/// Every operation's clock has an entry for each.
constexpr size_t kMostTracks = 256;

constinit thread_local const MomentScope* innermost = nullptr;

} // namespace

void StreamClock::join(const StreamClock& other) {
  counts.resize(std::max(counts.size(), other.counts.size()));
  for (size_t track = 0; track < other.counts.size(); ++track)
    counts[track] = std::max(counts[track], other.counts[track]);
}

StreamOrder::Track StreamOrder::openTrack() {
  const std::lock_guard lock(mutex_);
  // Clocks stay short in a program that makes streams over and over. If it never waits for them, a
  // new stream comes to count as following a destroyed one, which can only hide a race.
  for (const Track& track : tracks_)
    if (track.use_count() == 1 &&
        (host_[*track] == issued_[*track] || tracks_.size() >= kMostTracks))
      return track;
  issued_.counts.push_back(0);
  return tracks_.emplace_back(std::make_shared<size_t>(tracks_.size()));
}

MomentPtr StreamOrder::advance(uint64_t stream, const Track& track, StreamClock after) {
  const std::lock_guard lock(mutex_);
  after.join(host_);
  after.counts.resize(tracks_.size());
  after.counts[*track] = ++issued_.counts[*track];
  return std::make_shared<Moment>(stream, *track, std::move(after), ++moments_,
                                  host_clock::issue());
}

void StreamOrder::hostLearns(const StreamClock& finished) {
  const std::lock_guard lock(mutex_);
  host_.join(finished);
}

StreamClock StreamOrder::host() const {
  const std::lock_guard lock(mutex_);
  return host_;
}

size_t StreamOrder::tracks() const {
  const std::lock_guard lock(mutex_);
  return tracks_.size();
}

MomentScope::MomentScope(MomentPtr moment)
    : moment_(std::move(moment)), outer_(std::exchange(innermost, this)) {}

MomentScope::~MomentScope() { innermost = outer_; }

MomentPtr MomentScope::current() { return innermost ? innermost->moment_ : nullptr; }

} // namespace vgpu::rt
