// Executable graphs. A launch puts the nodes into the stream one by one, in an order that their
// dependencies allow; CUDA does not promise that branches run side by side.
#include "runtime/driver/allocations.h"
#include "runtime/driver/capture.h"
#include "runtime/driver/graph.h"

#include <queue>
#include <unordered_map>

namespace vgpu::driver {
namespace {

struct Plan;

struct Step {
  OperationPtr operation;
  std::vector<size_t> dependencies;
  std::vector<std::shared_ptr<const Plan>> inner; ///< A child graph, or a conditional's bodies.
  bool enabled = true;
};

/// A graph as it stood at one moment.
struct Plan {
  std::vector<Step> steps; ///< In the order of the graph's nodes.
  std::vector<size_t> order;
  std::vector<Condition> conditions;
  std::vector<UserReference> userReferences;
};

class Executable final : public Object {
public:
  using Handle = CUgraphExec;

  Step& stepFor(CUgraphNode node) {
    const auto found = stepOfNode.find(nodeOf(node).id);
    require(found != stepOfNode.end());
    // Launches that are still queued keep the plan that they were given.
    if (std::exchange(launched, false))
      plan = std::make_shared<Plan>(*plan);
    return plan->steps[found->second];
  }

  std::shared_ptr<Plan> plan;
  bool launched = false;
  std::unordered_map<uint64_t, size_t> stepOfNode;
  uint64_t flags = 0;
  rt::Ticket lastLaunch;
};

Executable& executableOf(CUgraphExec handle) {
  return find<Executable>(handle, CUDA_ERROR_INVALID_VALUE);
}

/// Of the steps that are ready, the oldest goes first. Throws if there is a cycle.
std::vector<size_t> runningOrder(const std::vector<Step>& steps) {
  std::vector<std::vector<size_t>> dependents(steps.size());
  std::vector<size_t> waitingFor(steps.size()), order;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < steps.size(); ++index) {
    for (const size_t dependency : steps[index].dependencies)
      dependents[dependency].push_back(index);
    waitingFor[index] = steps[index].dependencies.size();
    if (waitingFor[index] == 0)
      ready.push(index);
  }
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const size_t dependent : dependents[order.back()]) {
      if (--waitingFor[dependent] == 0)
        ready.push(dependent);
    }
  }
  require(order.size() == steps.size());
  return order;
}

std::shared_ptr<Plan> planOf(const Graph& graph, bool inConditional);

std::vector<std::shared_ptr<const Plan>> innerPlans(const Operation& operation,
                                                    bool inConditional) {
  std::vector<std::shared_ptr<const Plan>> plans;
  for (const auto& graph : innerGraphs(operation))
    plans.push_back(planOf(*graph, inConditional || operation.as<Conditional>()));
  return plans;
}

/// The body of a conditional is run by the device alone.
bool deviceCanRun(const Operation& operation) {
  return operation.as<KernelCall>() || operation.as<Copy>() || operation.as<Fill>() ||
         operation.as<Nothing>() || operation.as<ChildGraph>() || operation.as<Conditional>();
}

std::shared_ptr<Plan> planOf(const Graph& graph, bool inConditional = false) {
  auto plan = std::make_shared<Plan>();
  std::unordered_map<const Node*, size_t> indices;
  for (const auto& node : graph.nodes)
    indices.emplace(node.get(), indices.size());
  for (const auto& node : graph.nodes) {
    require(!inConditional || deviceCanRun(*node->operation));
    Step& step = plan->steps.emplace_back(node->operation);
    for (const Edge& edge : node->dependencies)
      step.dependencies.push_back(indices[edge.node]);
    step.inner = innerPlans(*node->operation, inConditional);
  }
  plan->order = runningOrder(plan->steps);
  plan->conditions = graph.conditions;
  plan->userReferences = graph.userReferences;
  return plan;
}

uint32_t& valueAt(std::byte* host) { return *reinterpret_cast<uint32_t*>(host); }

void startConditions(const Plan& plan) {
  for (const Condition& condition : plan.conditions) {
    if (condition.initial)
      valueAt(condition.value->host) = *condition.initial;
  }
  for (const Step& step : plan.steps) {
    for (const auto& inner : step.inner)
      startConditions(*inner);
  }
}

void performStep(const Step& step, const Session& session);

void performPlan(const Plan& plan, const Session& session) {
  for (const size_t index : plan.order)
    performStep(plan.steps[index], session);
}

void performStep(const Step& step, const Session& session) {
  const auto* conditional = step.operation->as<Conditional>();
  if (!conditional) {
    if (step.inner.empty())
      perform(*step.operation, session);
    else
      performPlan(*step.inner.front(), session);
    return;
  }
  const uint32_t& value = valueAt(conditional->value);
  if (conditional->type == CU_GRAPH_COND_TYPE_WHILE) {
    while (value != 0 && session.fault() == CUDA_SUCCESS)
      performPlan(*step.inner.front(), session);
    return;
  }
  const size_t body = conditional->type == CU_GRAPH_COND_TYPE_IF ? value == 0 : value;
  if (body < step.inner.size())
    performPlan(*step.inner[body], session);
}

void issuePlan(Stream& stream, const std::shared_ptr<const Plan>& plan) {
  for (const size_t index : plan->order) {
    const Step& step = plan->steps[index];
    if (step.operation->as<ChildGraph>()) {
      issuePlan(stream, step.inner.front());
    } else if (step.operation->as<Conditional>()) {
      stream.enqueue({.run = [plan, &step, session = stream.context->session] {
        session->attempt([&] { performStep(step, *session); });
      }});
    } else if (step.enabled) {
      issue(stream, step.operation);
    }
  }
}

/// A graph may allocate again only what has been freed since its last launch.
void reclaimAllocations(const Executable& executable) {
  for (const Step& step : executable.plan->steps) {
    const auto* allocation = step.operation->as<Allocate>();
    if (const Block* block = allocation ? blockAt(allocation->memory->address) : nullptr) {
      require((executable.flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0);
      removeBlock(*block);
    }
  }
}

struct Difference {
  CUgraphExecUpdateResult result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
  std::optional<size_t> step;
};

Difference differenceInShape(const Plan& old, const Plan& next) {
  if (old.steps.size() != next.steps.size())
    return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
  for (size_t index = 0; index < old.steps.size(); ++index) {
    const Step &before = old.steps[index], &after = next.steps[index];
    if (before.dependencies != after.dependencies)
      return {CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED, index};
    if (before.operation->type() != after.operation->type())
      return {CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED, index};
    if (before.inner.size() != after.inner.size())
      return {CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED, index};
    for (size_t inner = 0; inner < before.inner.size(); ++inner) {
      if (const auto result = differenceInShape(*before.inner[inner], *after.inner[inner]).result)
        return {result, index};
    }
  }
  return {};
}

Step& switchableStep(CUgraphExec executable, CUgraphNode node) {
  Step& step = executableOf(executable).stepFor(node);
  require(step.operation->as<KernelCall>() || step.operation->as<Copy>() ||
          step.operation->as<Fill>());
  return step;
}

} // namespace

void setParameters(CUgraphExec executable, CUgraphNode node, const CUgraphNodeParams& parameters) {
  Step& step = executableOf(executable).stepFor(node);
  require(parameters.type == step.operation->type());
  OperationPtr operation = shareOperation(operationFor(parameters, nodeOf(node)));
  auto inner = innerPlans(*operation, false);
  require(inner.empty() || !differenceInShape(*step.inner.front(), *inner.front()).result);
  step.operation = std::move(operation);
  step.inner = std::move(inner);
}

void cuGraphInstantiateWithFlags(CUgraphExec* result, CUgraph handle, unsigned long long flags) {
  Graph& graph = graphOf(handle);
  require(graph.executable.expired(), CUDA_ERROR_NOT_SUPPORTED);
  require(result != nullptr && flags < 2 * CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY);
  std::shared_ptr<Plan> plan = planOf(graph);
  Executable& executable = create<Executable>(&currentContext());
  executable.plan = std::move(plan);
  executable.flags = flags;
  if (graph.hasTiedNodes())
    graph.executable = executable.weak_from_this();
  for (const auto& node : graph.nodes)
    executable.stepOfNode.emplace(node->id, executable.stepOfNode.size());
  *result = handleOf(executable);
}

void cuGraphInstantiateWithParams(CUgraphExec* result, CUgraph graph,
                                  CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  given(parameters).hErrNode_out = nullptr;
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_ERROR;
  graphOf(graph);
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_INVALID_STRUCTURE;
  driver::cuGraphInstantiateWithFlags(result, graph, parameters->flags);
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
}

void cuGraphInstantiate_v2(CUgraphExec* result, CUgraph graph, CUgraphNode* errorNode, char* log,
                           size_t logBytes) {
  setIfWanted(errorNode, nullptr);
  setIfWanted(logBytes ? log : nullptr, '\0');
  driver::cuGraphInstantiateWithFlags(result, graph, 0);
}

void cuGraphExecGetFlags(CUgraphExec executable, cuuint64_t* flags) {
  given(flags) = executableOf(executable).flags & ~uint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
}

void cuGraphExecDestroy(CUgraphExec executable) { retire(executableOf(executable)); }

// The device reads a plan where it lies.
void cuGraphUpload(CUgraphExec executable, CUstream stream) {
  executableOf(executable);
  streamOf(stream);
}

void cuGraphLaunch(CUgraphExec handle, CUstream streamHandle) {
  Executable& executable = executableOf(handle);
  Stream& stream = streamOf(streamHandle);
  refuseWhileCapturing(stream);
  reclaimAllocations(executable);
  executable.launched = true;
  const std::shared_ptr<const Plan> plan = executable.plan;
  stream.enqueue({{executable.lastLaunch}, [plan] { startConditions(*plan); }});
  issuePlan(stream, plan);
  // The plan's memory and user objects must outlast its last step.
  executable.lastLaunch = stream.enqueue({.run = [plan] {}});
  stream.limitBacklog();
}

void cuGraphExecUpdate_v2(CUgraphExec handle, CUgraph graphHandle,
                          CUgraphExecUpdateResultInfo* info) {
  Executable& executable = executableOf(handle);
  const Graph& graph = graphOf(graphHandle);
  given(info) = {CU_GRAPH_EXEC_UPDATE_ERROR};
  const std::shared_ptr<Plan> next = planOf(graph);
  const Difference difference = differenceInShape(*executable.plan, *next);
  *info = {difference.result, difference.step ? handleOf(*graph.nodes[*difference.step]) : nullptr};
  require(difference.result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
  for (size_t index = 0; index < next->steps.size(); ++index)
    next->steps[index].enabled = executable.plan->steps[index].enabled;
  executable.plan = next;
}

void cuGraphExecUpdate(CUgraphExec executable, CUgraph graph, CUgraphNode* errorNode,
                       CUgraphExecUpdateResult* result) {
  CUgraphExecUpdateResultInfo info{CU_GRAPH_EXEC_UPDATE_ERROR};
  const CUresult status =
      enter(defaultStream(), [&] { driver::cuGraphExecUpdate_v2(executable, graph, &info); });
  setIfWanted(errorNode, info.errorNode);
  setIfWanted(result, info.result);
  require(status == CUDA_SUCCESS, status);
}

void cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
  switchableStep(executable, node).enabled = enabled != 0;
}

void cuGraphNodeGetEnabled(CUgraphExec executable, CUgraphNode node, unsigned* enabled) {
  given(enabled) = switchableStep(executable, node).enabled;
}

} // namespace vgpu::driver
