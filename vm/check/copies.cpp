#include "vm/check/copies.h"

#include "vm/async/mbarrier.h"

namespace vgpu::vm::check {
namespace {

/// A kernel that never waits must not exhaust the host, so beyond these its copies count as done.
constexpr size_t kMostPerThread = 512, kMostPerBarrier = 32768;

} // namespace

CopyGroups::Queue& CopyGroups::queueOf(bool bulk, unsigned thread) {
  const size_t index = 2 * thread + bulk;
  if (index >= queues_.size())
    queues_.resize(index + 1);
  return queues_[index];
}

void CopyGroups::land(Queue& queue, Time now) {
  for (const Copy& copy : queue.copies)
    copy.flight.land(copy.flight.thread, now);
  queue.copies.clear();
}

void CopyGroups::add(bool bulk, const Flight& flight, Time now) {
  Queue& queue = queueOf(bulk, flight.thread);
  if (queue.copies.size() == kMostPerThread) {
    // Those that an mbarrier stands for have landed long ago, or will through it.
    std::erase_if(queue.copies, [](const Copy& copy) { return copy.handedOver; });
    if (queue.copies.size() > kMostPerThread / 2)
      land(queue, now);
  }
  queue.copies.push_back({flight, queue.committed});
}

void CopyGroups::commit(bool bulk, const Party& party) {
  for (const unsigned lane : Lanes{party.lanes})
    ++queueOf(bulk, party.warp * kWarpSize + lane).committed;
}

void CopyGroups::wait(bool bulk, const Party& party, uint64_t newest, Time now) {
  for (const unsigned lane : Lanes{party.lanes}) {
    Queue& queue = queueOf(bulk, party.warp * kWarpSize + lane);
    std::erase_if(queue.copies, [&](const Copy& copy) {
      const bool due = queue.committed - copy.group > newest;
      if (due)
        copy.flight.land(copy.flight.thread, now);
      return due;
    });
  }
}

std::vector<Flight> CopyGroups::handOver(unsigned thread) {
  std::vector<Flight> flights;
  for (Copy& copy : queueOf(false, thread).copies)
    if (!std::exchange(copy.handedOver, true))
      flights.push_back(copy.flight);
  return flights;
}

void CopyGroups::landAll(Time now) {
  for (Queue& queue : queues_)
    land(queue, now);
}

void Phases::update(const std::byte* word) {
  uint64_t state = 0;
  std::memcpy(&state, word, sizeof state);
  if (std::exchange(parity_, Mbarrier::parityOf(state)) == Mbarrier::parityOf(state))
    return;
  const Phase ended = std::exchange(open_, {});
  done_.view.join(ended.view);
  done_.flights.insert(done_.flights.end(), ended.flights.begin(), ended.flights.end());
}

void Phases::attach(const Flight& flight, Time now) {
  if (open_.flights.size() + done_.flights.size() == kMostPerBarrier)
    landAll(now);
  open_.flights.push_back(flight);
}

void Phases::pass(BlockOrder& order, const Party& party, Timeline& timeline) {
  if (!done_.flights.empty()) {
    const unsigned waiter = party.warp * kWarpSize + *Lanes{party.lanes};
    for (const Flight& flight : std::exchange(done_.flights, {}))
      flight.land(waiter, timeline.now());
    done_.view.known.join(Clock(keyOf(order.number(), waiter), 0, timeline.tick()));
  }
  order.acquire(party, done_.view);
}

void Phases::landAll(Time now) {
  for (Phase* phase : {&open_, &done_})
    for (const Flight& flight : std::exchange(phase->flights, {}))
      flight.land(flight.thread, now);
}

} // namespace vgpu::vm::check
