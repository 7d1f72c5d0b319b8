// Atomics, and the other accesses through which threads tell each other things.
#include "vm/engine/access.h"

#include <atomic>

namespace vgpu::vm {
namespace {

template <class T> class Updater {
public:
  using Lane = LaneOf<T>;

  Updater(const Op* op, Executor& x)
      : op_(op), x_(x), operation_(*op->step->atomic), b_(x.expanded(x[op->b]).stream),
        c_(op->step->sources.size() > 2 ? x.expanded(x[op->c]).stream : b_),
        addresses_(op, x[op->a]), wanted_(!op->step->results.empty()),
        result_(wanted_ ? x[op->result] : x.spare(kWidthOf<Lane>)) {
    if (wanted_)
      x.open(op, result_);
  }

  [[gnu::always_inline]] void run() {
    for (const unsigned warp : Warps{x_.path.warps})
      addresses_.wide ? runWarp<uint64_t>(warp) : runWarp<uint32_t>(warp);
    x_.wrote |= changed_;
    if (wanted_ && !changed_)
      x_.polled();
  }

private:
  template <class Word> [[gnu::always_inline]] void runWarp(unsigned warp) {
    const auto* b = reinterpret_cast<const Lane*>(b_.warp(warp));
    const auto* c = reinterpret_cast<const Lane*>(c_.warp(warp));
    Lane* old = result_.ownLanes<Lane>(warp);
    const Window& window = x_.windows[op_->memo];
    const auto* words = reinterpret_cast<const Word*>(addresses_.words.warp(warp));
    const auto refuse = [&](unsigned lane, uint64_t) {
      x_.fault(op_, warp, lane, FaultKind::IllegalInstruction,
               "an atomic cannot reach local memory", {}, ptx::Space::Local);
    };
    const bool add = operation_.integerAdd;
    // Counting in shared memory is the commonest atomic by far.
    if (add && !wanted_ && op_->step->space == ptx::Space::Shared) {
      forEachAddress<sizeof(T)>(
          op_, x_, warp, x_.path.lanes[warp], addresses_.origin, words,
          [b](unsigned lane, std::byte* memory) { *reinterpret_cast<T*>(memory) += b[lane]; },
          refuse);
      changed_ = true;
      return;
    }

    // Neighbouring lanes with one global address make one host atomic.
    T* place = nullptr;
    LaneMask group = 0;
    Lane changes = 0;
    forEachAddress<sizeof(T)>(
        op_, x_, warp, x_.path.lanes[warp], addresses_.origin, words,
        [&](unsigned lane, std::byte* memory) {
          T* const word = reinterpret_cast<T*>(memory);
          if (window.kind == Window::Kind::Shared) {
            const T before = *word;
            const auto after = static_cast<T>(add ? before + b[lane]
                                                  : operation_.shared(before, b[lane], c[lane]));
            *word = after;
            old[lane] = before;
            changes |= before ^ after;
            return;
          }
          if (word != place)
            updateGlobal(std::exchange(place, word), std::exchange(group, 0), b, c, old);
          group |= LaneMask{1} << lane;
        },
        refuse);
    updateGlobal(place, group, b, c, old);
    changed_ |= changes != 0;
  }

  [[gnu::noinline]] void updateGlobal(T* place, LaneMask group, const Lane* b, const Lane* c,
                                      Lane* old) {
    if (group == 0)
      return;
    const std::atomic_ref word(*place);
    if (operation_.integerAdd && !wanted_) {
      T sum = 0;
      for (const unsigned lane : Lanes{group})
        sum += b[lane];
      changed_ |= sum != 0;
      if (sum != 0)
        word.fetch_add(sum);
      return;
    }
    T before = word.load();
    T after;
    do {
      after = before;
      for (const unsigned lane : Lanes{group}) {
        old[lane] = after;
        after = static_cast<T>(operation_.global(after, b[lane], c[lane]));
      }
    } while (after != before && !word.compare_exchange_weak(before, after));
    changed_ |= after != before;
  }

  const Op* op_;
  Executor& x_;
  const AtomicOperation& operation_;
  const Stream b_, c_;
  const Addresses addresses_;
  const bool wanted_;
  Register& result_;
  bool changed_ = false;
};

template <class T> const Op* update(const Op* op, Executor& x) {
  Updater<T>(op, x).run();
  return op + 1;
}

bool reachesGlobal(const Op* op, Executor& x) {
  if (op->step->space != ptx::Space::Generic)
    return op->step->space == ptx::Space::Global;
  const Register& address = x[op->a];
  for (const unsigned warp : Warps{x.path.warps})
    for (const unsigned lane : Lanes{x.path.lanes[warp]})
      if (address.at(warp, lane) + op->offset < kSharedWindow)
        return true;
  return false;
}

const Op* accessStrongly(const Op* op, Executor& x) {
  if (x.team->shape.program->order == Order::BetweenBlocks && reachesGlobal(op, x)) {
    x.awaitTurn();
    x.sawGlobal = true;
  }
  if (op->step->kind == StepKind::Load)
    x.polled();
  std::atomic_thread_fence(std::memory_order_release);
  const Op* next = op->inner(op, x);
  std::atomic_thread_fence(std::memory_order_acquire);
  return next;
}

} // namespace

Handler atomicHandler(const Step& step) {
  const unsigned bytes = step.transfer.bytes;
  return bytes == 2 ? update<uint16_t> : bytes == 4 ? update<uint32_t> : update<uint64_t>;
}

Handler strongAccessHandler() { return accessStrongly; }

} // namespace vgpu::vm
