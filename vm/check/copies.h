// When asynchronous copies count as done, and what mbarriers order.
#pragma once

#include "vm/check/races.h"

namespace vgpu::vm::check {

/// The copies of one block's threads that they wait for in groups.
class CopyGroups {
public:
  void add(bool bulk, const Flight& flight, Time now);
  void commit(bool bulk, const Party& party);
  /// Lands the committed groups of each thread, but for its `newest`.
  void wait(bool bulk, const Party& party, uint64_t newest, Time now);
  /// The thread's small copies that it has not handed over before. It may still wait for them.
  std::vector<Flight> handOver(unsigned thread);
  void landAll(Time now);

private:
  struct Copy {
    Flight flight;
    uint32_t group;
    bool handedOver = false;
  };
  struct Queue {
    std::vector<Copy> copies;
    uint32_t committed = 0;
  };

  Queue& queueOf(bool bulk, unsigned thread);
  static void land(Queue& queue, Time now);

  std::vector<Queue> queues_;
};

/// What one mbarrier passes from those that arrive to those that wait.
class Phases {
public:
  /// Must hear of the barrier's state before each operation on it.
  void update(const std::byte* word);

  void arrive(const View& view) { open_.view.join(view); }
  void attach(const Flight& flight, Time now);
  /// The party has waited with success.
  void pass(BlockOrder& order, const Party& party, Timeline& timeline);
  void landAll(Time now);

private:
  struct Phase {
    View view;
    std::vector<Flight> flights;
  };

  Phase open_, done_;
  bool parity_ = false;
};

} // namespace vgpu::vm::check
