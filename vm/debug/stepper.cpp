#include "vm/debug/stepper.h"

#include <algorithm>

namespace vgpu::vm {
namespace {

bool canRun(const Bundle& bundle) {
  return std::ranges::any_of(bundle.paths, [&](const Path& path) {
    if (path.state != Path::State::Waiting)
      return path.state == Path::State::Ready;
    for (const unsigned warp : Warps{path.warps})
      if ((path.lanes[warp] & ~bundle.blocked[warp]) != 0)
        return bundle.woken;
    return false;
  });
}

} // namespace

Stepper::Stepper(const Machine& machine, const Launch& launch, Tape& tape)
    : launch_(launch), cache_(machine.options()), grid_(machine, launch_, noWorkers_, cache_),
      executor_(grid_, 0), tape_(tape) {
  std::ranges::transform(shape().program->steps, std::back_inserter(taped_), Tape::wants);
}

void Stepper::setObservers(std::span<Observer* const> observers) {
  launch_.observers = observers;
  executor_.stepObservers_.clear();
  std::ranges::copy_if(observers, std::back_inserter(executor_.stepObservers_),
                       [](const Observer* observer) { return observer->needs().steps; });
}

void Stepper::start() {
  chooseTeam();
  seek(nullptr);
}

void Stepper::advance() { seek(perform(std::exchange(next_, nullptr))); }

std::optional<unsigned> Stepper::offer(const Bundle& bundle) const {
  const unsigned number = bundle.first / shape().bundleWarps;
  const auto& bundles = executor_.team->bundles;
  if (&bundle == executor_.bundle || bundles[number].get() != &bundle || !canRun(bundle))
    return std::nullopt;
  return number;
}

void Stepper::switchTo(unsigned bundle) {
  Executor& x = executor_;
  x.park({std::exchange(next_, nullptr), x.path.warps, x.path.lanes});
  enter(bundle);
  seek(suspended());
}

const Op* Stepper::perform(const Op* op) {
  executor_.countOp(op);
  if (taped_[op - executor_.team->code.ops.data()] != 0) [[unlikely]]
    return tape_.perform(op, executor_, [&] { return executor_.runObserved(op); });
  return executor_.runObserved(op);
}

/// With a null op, the current bundle has nothing to run.
void Stepper::seek(const Op* op) {
  while (op || chooseBundle()) {
    for (; op && op < executor_.stop_; op = perform(op))
      if (op->step->kind == StepKind::Mark) {
        next_ = op;
        return;
      }
    op = executor_.reschedule(op ? op : suspended());
  }
}

void Stepper::enter(unsigned bundle) {
  bundle_ = bundle;
  executor_.enter(*executor_.team->bundles[bundle]);
}

bool Stepper::chooseBundle() {
  while (true) {
    const auto& bundles = executor_.team->bundles;
    for (unsigned ahead = 1; ahead <= bundles.size(); ++ahead)
      if (const unsigned number = (bundle_ + ahead) % bundles.size(); canRun(*bundles[number])) {
        enter(number);
        return true;
      }
    bundle_ = bundles.size() - 1;
    const std::optional<Executor::Outcome> outcome = executor_.rest();
    if (!outcome)
      continue;
    if (outcome == Executor::Outcome::Stalled)
      teams_.push_back(teams_.front());
    teams_.pop_front();
    if (!chooseTeam())
      return false;
  }
}

bool Stepper::chooseTeam() {
  if (startedTeams_ < grid_.teamCount_ && teams_.size() < grid_.residentTeams()) {
    Team& team = idleTeam();
    teams_.push_front(&team);
    grid_.start(team, startedTeams_++);
  }
  if (teams_.empty())
    return false;
  bundle_ = teams_.front()->bundles.size() - 1;
  executor_.take(*teams_.front());
  return true;
}

/// Always the first, since observers know a team by its address and must not notice a second run.
Team& Stepper::idleTeam() {
  for (const auto& team : allTeams_)
    if (std::ranges::find(teams_, team.get()) == teams_.end())
      return *team;
  Team& team = *allTeams_.emplace_back(cache_.take(shape()));
  executor_.prepare(team);
  return team;
}

Stepper::State Stepper::save() const {
  const Executor& x = executor_;
  State state{.startedTeams = startedTeams_,
              .next = next_,
              .bundle = bundle_,
              .warps = x.path.warps,
              .tape = tape_.position(),
              .budget = x.budget_,
              .impatience = x.impatience_,
              .wrote = x.wrote,
              .sawGlobal = x.sawGlobal,
              .polled = x.polled_};
  std::copy_n(x.path.lanes, kMaxWarps, state.lanes.begin());
  state.teams.reserve(teams_.size());
  for (Team* team : teams_)
    state.teams.emplace_back(*team);
  return state;
}

void Stepper::restore(const State& state) {
  Executor& x = executor_;
  if (next_)
    x.bundle->release(x.path.lanes);
  for (Team* team : std::exchange(teams_, {}))
    TeamState::abandon(*team);
  for (const TeamState& team : state.teams)
    teams_.push_back(&team.restore());
  startedTeams_ = state.startedTeams;
  next_ = state.next;
  tape_.seek(state.tape);

  x.team = teams_.front();
  enter(state.bundle);
  x.path = {state.next, state.warps, x.bundle->newLanes()};
  std::ranges::copy(state.lanes, x.path.lanes);
  x.budget_ = state.budget;
  x.impatience_ = state.impatience;
  x.wrote = state.wrote;
  x.sawGlobal = state.sawGlobal;
  x.polled_ = state.polled;
}

std::vector<ptx::Extent> Stepper::blocks() const {
  std::vector<ptx::Extent> indices;
  for (const Team* team : teams_)
    for (const Block& block : team->blocks)
      indices.push_back(team->indexOf(block));
  return indices;
}

bool Stepper::hasQueuedCopies() const {
  return std::ranges::any_of(teams_, [](const Team* team) {
    return std::ranges::any_of(team->blocks, [](const Block& block) {
      return std::ranges::any_of(block.extensions, [](const auto& entry) {
        return dynamic_cast<const CopyQueue*>(entry.second.get()) != nullptr;
      });
    });
  });
}

uint64_t Stepper::teamOf(const ptx::Extent& block) const {
  const ptx::Extent& cluster = launch_.cluster;
  const ptx::Extent& teams = grid_.teams_;
  return (uint64_t{block[2] / cluster[2]} * teams[1] + block[1] / cluster[1]) * teams[0] +
         block[0] / cluster[0];
}

std::optional<WarpView> Stepper::find(const ptx::Extent& block, unsigned warp) const {
  for (Team* team : teams_)
    for (unsigned rank = 0; rank < team->blocks.size(); ++rank)
      if (team->indexOf(team->blocks[rank]) == block)
        return WarpView(executor_, next_, *team, team->seatOf(rank, warp));
  return std::nullopt;
}

} // namespace vgpu::vm
