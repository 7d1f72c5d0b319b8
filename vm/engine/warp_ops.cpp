// Steps that run a function for each warp, and the waiting that a member mask asks for.
#include "vm/engine/executor.h"

#include <algorithm>

namespace vgpu::vm {

class WarpRunner {
public:
  /// Runs the op's function, which leaves its results in the executor's room for them.
  static void call(const Op* op, Executor& x, unsigned warp, LaneMask mask) {
    Warp view;
    view.executor_ = &x;
    view.warp_ = warp;
    view.mask_ = mask;
    view.sources_ = x.warpSourcePointers.data();
    view.results_ = x.warpResultPointers.data();
    x.warpOp = op;
    if (!x.launch.observers.empty())
      x.observeWarpStep(warp, mask);
    op->step->warps->function(view);
  }
};

namespace {

void makeRoom(const Step& step, Executor& x) {
  for (WarpWindow& last : x.warpWindows)
    last.window.size = 0;
  if (x.warpStreams.size() < step.sources.size()) {
    x.warpStreams.resize(step.sources.size());
    x.warpSourcePointers.resize(step.sources.size());
  }
  if (x.warpResults.size() < step.results.size()) {
    x.warpResults.resize(step.results.size());
    x.warpResultPointers.resize(step.results.size());
  }
}

void aimResultsAtRoom(const Step& step, Executor& x) {
  for (size_t index = 0; index < step.results.size(); ++index)
    x.warpResultPointers[index] = reinterpret_cast<std::byte*>(x.warpResults[index].data());
}

/// The results' registers must be open.
void deliver(const Step& step, Executor& x, unsigned warp, LaneMask lanes) {
  WarpLanes masks; // NOLINT(*-member-init)
  masks[warp] = lanes;
  for (size_t index = 0; index < step.results.size(); ++index)
    x.kernels.blend(x[step.results[index]], {x.warpResultPointers[index], kSameForAll.data()},
                    WarpMask{1} << warp, masks.data());
}

void runWarp(const Op* op, Executor& x, unsigned warp, LaneMask lanes) {
  const Step& step = *op->step;
  for (size_t index = 0; index < step.sources.size(); ++index)
    x.warpSourcePointers[index] = x.warpStreams[index].warp(warp);
  // With no lane to spare and no source in the way, results can go straight to their registers.
  const bool direct = lanes == kAllLanes && op->flag;
  if (direct)
    for (size_t index = 0; index < step.results.size(); ++index) {
      const Register& result = x[step.results[index]];
      x.warpResultPointers[index] = result.own + result.ownOffsets[warp];
    }
  else
    aimResultsAtRoom(step, x);
  WarpRunner::call(op, x, warp, lanes);
  if (!direct)
    deliver(step, x, warp, lanes);
}

void openOperands(const Op* op, Executor& x) {
  const Step& step = *op->step;
  if (step.warps->ordered) {
    x.awaitTurn();
    x.sawGlobal = true;
  }
  makeRoom(step, x);
  for (size_t index = 0; index < step.sources.size(); ++index)
    x.warpStreams[index] = x.expanded(x[step.sources[index]]).stream;
  for (const Value result : step.results)
    x.open(op, x[result]);
}

const Op* runWarps(const Op* op, Executor& x) {
  openOperands(op, x);
  for (const unsigned warp : Warps{x.path.warps})
    runWarp(op, x, warp, x.path.lanes[warp]);
  return op + 1;
}

/// Lanes wait in a collective with copies of their sources, since the registers may be reused.
void join(const Op* op, Executor& x, unsigned warp, LaneMask lanes, LaneMask members) {
  const Step& step = *op->step;
  auto& held = x.bundle->rendezvous[warp];
  if (!held)
    held = std::make_unique<Rendezvous>();
  Rendezvous& meeting = *held;
  meeting.sources.resize(std::max(meeting.sources.size(), step.sources.size()));
  for (size_t index = 0; index < step.sources.size(); ++index) {
    Register copy{.own = reinterpret_cast<std::byte*>(meeting.sources[index].data()),
                  .width = x[step.sources[index]].width};
    x.kernels.blend(copy, {x.warpStreams[index].warp(warp), kSameForAll.data()}, 1, &lanes);
  }
  for (const unsigned lane : Lanes{lanes}) {
    meeting.ops[lane] = op;
    meeting.members[lane] = members;
  }
  meeting.waiting |= lanes;
  x.bundle->blocked[warp] |= lanes;
  x.team->synchronising = true;
}

template <class Test> LaneMask lanesWhere(LaneMask among, Test test) {
  LaneMask found = 0;
  for (const unsigned lane : Lanes{among})
    found |= LaneMask{test(lane)} << lane;
  return found;
}

/// Each instruction of the group sees all its lanes, and gives results to its own.
void runMeeting(Executor& x, unsigned warp, Rendezvous& meeting, LaneMask group) {
  for (LaneMask rest = group; rest != 0;) {
    const Op* op = meeting.ops[*Lanes{rest}];
    const Step& step = *op->step;
    const LaneMask own = lanesWhere(rest, [&](unsigned lane) { return meeting.ops[lane] == op; });
    makeRoom(step, x);
    aimResultsAtRoom(step, x);
    for (size_t index = 0; index < step.sources.size(); ++index)
      x.warpSourcePointers[index] = reinterpret_cast<std::byte*>(meeting.sources[index].data());
    WarpRunner::call(op, x, warp, group);
    for (const Value result : step.results)
      x.kernels.materialise(x[result], x.bundle->warps);
    deliver(step, x, warp, own);
    rest &= ~own;
  }
  meeting.waiting &= ~group;
  x.bundle->unblock(warp, group);
}

const Op* runCollective(const Op* op, Executor& x) {
  const bool oneMask = x[op->step->sources.back()].uniform();
  openOperands(op, x);
  const Stream masks = x.warpStreams[op->step->sources.size() - 1];
  WarpMask waiting = 0;
  for (const unsigned warp : Warps{x.path.warps}) {
    const auto* members = reinterpret_cast<const LaneMask*>(masks.warp(warp));
    for (LaneMask rest = x.path.lanes[warp]; rest != 0;) {
      const LaneMask named = members[*Lanes{rest}];
      const LaneMask group =
          oneMask ? rest : lanesWhere(rest, [&](unsigned lane) { return members[lane] == named; });
      // A lane that names other members is with them already, if it is at this very instruction.
      if ((named & x.bundle->live[warp] & ~x.path.lanes[warp]) == 0) {
        runWarp(op, x, warp, group);
      } else {
        join(op, x, warp, group, named);
        waiting |= WarpMask{1} << warp;
      }
      rest &= ~group;
    }
  }
  if (waiting == 0)
    return op + 1;
  for (const unsigned warp : Warps{waiting})
    recheckCollectives(x, warp);
  return x.wait(op + 1);
}

} // namespace

void recheckCollectives(Executor& x, unsigned warp) {
  Rendezvous* meeting = x.bundle->rendezvous[warp].get();
  for (LaneMask rest = meeting ? meeting->waiting : 0; rest != 0;) {
    const unsigned first = *Lanes{rest};
    const LaneMask members = meeting->members[first];
    const std::string& name = meeting->ops[first]->step->origin->name;
    const LaneMask group = lanesWhere(rest, [&](unsigned lane) {
      return meeting->members[lane] == members && meeting->ops[lane]->step->origin->name == name;
    });
    rest &= ~group;
    if ((members & x.bundle->live[warp] & ~group) == 0)
      runMeeting(x, warp, *meeting, group);
  }
}

Handler warpHandler(const Step& step) { return step.warps->collective ? runCollective : runWarps; }

} // namespace vgpu::vm
