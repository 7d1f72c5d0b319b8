// The structure of graphs: their nodes and edges, copies of them, and the objects that they own.
#include "runtime/driver/graph.h"

#include <cstdio>
#include <cstring>
#include <unordered_map>

namespace vgpu::driver {
namespace {

class UserObject final : public Object {
public:
  using Handle = CUuserObject;

  std::shared_ptr<void> object;
  uint64_t references = 0; ///< The program's own.
};

UserObject& userObjectOf(CUuserObject handle) {
  return find<UserObject>(handle, CUDA_ERROR_INVALID_VALUE);
}

bool isDefault(const CUgraphEdgeData& data) {
  return data.from_port == 0 && data.to_port == 0 && data.type == 0;
}

auto findEdge(Node& to, const Node& from) {
  return std::ranges::find(to.dependencies, &from, &Edge::node);
}

/// With no array, gives the number. Otherwise fills the array, and nulls what is left of it.
void list(const std::vector<Edge>& edges, CUgraphNode* nodes, CUgraphEdgeData* data,
          size_t* count) {
  const size_t room = std::exchange(given(count), edges.size());
  if (!nodes)
    return;
  *count = std::min(room, edges.size());
  for (size_t index = 0; index < room; ++index) {
    const Edge edge = index < edges.size() ? edges[index] : Edge{};
    require(data || isDefault(edge.data), CUDA_ERROR_LOSSY_QUERY);
    nodes[index] = edge.node ? handleOf(*edge.node) : nullptr;
    if (data)
      data[index] = edge.data;
  }
}

void listNodes(const Graph& graph, bool onlyRoots, CUgraphNode* nodes, size_t* count) {
  std::vector<Edge> found;
  for (const auto& node : graph.nodes) {
    if (!onlyRoots || node->dependencies.empty())
      found.push_back({node.get()});
  }
  list(found, nodes, nullptr, count);
}

/// The two ends of each edge, which must be different nodes of the graph.
std::vector<std::pair<Node*, Node*>> endsOf(CUgraph handle, const CUgraphNode* from,
                                            const CUgraphNode* to, size_t count) {
  const Graph& graph = graphOf(handle);
  require(count == 0 || (from && to));
  std::vector<std::pair<Node*, Node*>> ends;
  for (size_t index = 0; index < count; ++index) {
    const std::array pair{from[index], to[index]};
    const std::vector<Node*> nodes = nodesOf(graph, pair.data(), pair.size());
    ends.emplace_back(nodes[0], nodes[1]);
  }
  return ends;
}

std::string labelOf(const Operation& operation) {
  constexpr const char* kByType[] = {"kernel",
                                     "memcpy",
                                     "memset",
                                     "host",
                                     "child graph",
                                     "empty",
                                     "event wait",
                                     "event record",
                                     "",
                                     "",
                                     "allocate",
                                     "free",
                                     "memory operations",
                                     "conditional"};
  const auto* call = operation.as<KernelCall>();
  return call ? call->launch.kernel.name() : kByType[operation.type()];
}

std::string dotStatements(const Graph& graph) {
  std::string dot;
  for (const auto& node : graph.nodes) {
    dot += text("n", node->id, " [label=\"", labelOf(*node->operation), "\"];\n");
    for (const Edge& edge : node->dependencies)
      dot += text("n", edge.node->id, " -> n", node->id, ";\n");
    unsigned number = 0;
    for (const auto& inner : innerGraphs(*node->operation)) {
      dot += text("subgraph cluster_", node->id, "_", number++, " {\nlabel=\"inside n", node->id,
                  "\";\n", dotStatements(*inner), "}\n");
    }
  }
  return dot;
}

} // namespace

void Node::replace(OperationPtr next) {
  if (operation) {
    for (const auto& inner : innerGraphs(*operation))
      inner->destroy();
  }
  operation = std::move(next);
  if (operation) {
    for (const auto& inner : innerGraphs(*operation))
      inner->inner = true;
  }
}

Node& Graph::add(OperationPtr operation, const std::vector<Node*>& dependencies) {
  Node& node = create<Node>();
  node.graph = this;
  node.id = nextId();
  node.replace(std::move(operation));
  for (Node* dependency : dependencies)
    node.dependencies.push_back({dependency});
  nodes.push_back(share(node));
  return node;
}

void Graph::remove(Node& node) {
  const auto kept = share(node);
  std::erase(nodes, kept);
  for (const auto& other : nodes)
    std::erase_if(other->dependencies, [&](const Edge& edge) { return edge.node == &node; });
  node.replace(nullptr);
  node.graph = nullptr;
  retire(node);
}

bool Graph::hasTiedNodes() const {
  return std::ranges::any_of(nodes, [](const std::shared_ptr<Node>& node) {
    const Operation& operation = *node->operation;
    return operation.as<Allocate>() || operation.as<Free>() || operation.as<Conditional>();
  });
}

std::shared_ptr<Graph> Graph::clone() const {
  require(!hasTiedNodes(), CUDA_ERROR_NOT_SUPPORTED);
  Graph& copy = create<Graph>();
  copy.userReferences = userReferences;
  std::unordered_map<const Node*, Node*> twins;
  for (const auto& node : nodes) {
    const auto* child = node->operation->as<ChildGraph>();
    Node& twin =
        copy.add(child ? shareOperation({ChildGraph{child->graph->clone()}}) : node->operation, {});
    twin.originalId = node->id;
    twin.attributes = node->attributes;
    twins[node.get()] = &twin;
  }
  for (const auto& node : nodes) {
    for (const Edge& edge : node->dependencies)
      twins[node.get()]->dependencies.push_back({twins[edge.node], edge.data});
  }
  return share(copy);
}

void Graph::destroy() {
  for (const auto& node : std::exchange(nodes, {})) {
    node->replace(nullptr);
    node->graph = nullptr;
    retire(*node);
  }
  userReferences.clear();
  retire(*this);
}

Graph& graphOf(CUgraph handle) { return find<Graph>(handle, CUDA_ERROR_INVALID_VALUE); }

Node& nodeOf(CUgraphNode handle) { return find<Node>(handle, CUDA_ERROR_INVALID_VALUE); }

std::vector<Node*> nodesOf(const Graph& graph, const CUgraphNode* handles, size_t count) {
  require(handles || count == 0);
  std::vector<Node*> nodes;
  for (CUgraphNode handle : std::span(handles, count))
    require(nodes.emplace_back(&nodeOf(handle))->graph == &graph);
  std::vector<Node*> sorted = nodes;
  std::ranges::sort(sorted);
  require(std::ranges::adjacent_find(sorted) == sorted.end());
  return nodes;
}

std::vector<std::shared_ptr<Graph>> innerGraphs(const Operation& operation) {
  if (const auto* child = operation.as<ChildGraph>())
    return {child->graph};
  if (const auto* conditional = operation.as<Conditional>())
    return conditional->bodies;
  return {};
}

void cuGraphCreate(CUgraph* result, unsigned flags) {
  require(result != nullptr && flags == 0);
  *result = handleOf(create<Graph>());
}

void cuGraphDestroy(CUgraph handle) {
  Graph& graph = graphOf(handle);
  require(!graph.inner);
  require(!graph.capturing, CUDA_ERROR_ILLEGAL_STATE);
  graph.destroy();
}

void cuGraphClone(CUgraph* result, CUgraph original) {
  require(result != nullptr);
  *result = handleOf(*graphOf(original).clone());
}

void cuGraphNodeFindInClone(CUgraphNode* result, CUgraphNode original, CUgraph clone) {
  const auto& nodes = graphOf(clone).nodes;
  const auto twin = std::ranges::find(nodes, nodeOf(original).id, &Node::originalId);
  require(twin != nodes.end());
  given(result) = handleOf(**twin);
}

void cuGraphDestroyNode(CUgraphNode handle) {
  Node& node = nodeOf(handle);
  require(!node.operation->as<Allocate>() && !node.operation->as<Free>(), CUDA_ERROR_NOT_SUPPORTED);
  node.graph->remove(node);
}

void cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  given(type) = nodeOf(node).operation->type();
}

void cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  listNodes(graphOf(graph), false, nodes, count);
}

void cuGraphGetRootNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  listNodes(graphOf(graph), true, nodes, count);
}

void cuGraphGetEdges_v2(CUgraph graph, CUgraphNode* from, CUgraphNode* to, CUgraphEdgeData* data,
                        size_t* count) {
  require((from == nullptr) == (to == nullptr));
  std::vector<Edge> starts, ends;
  for (const auto& node : graphOf(graph).nodes) {
    starts.insert(starts.end(), node->dependencies.begin(), node->dependencies.end());
    ends.resize(starts.size(), {node.get()});
  }
  size_t room = given(count);
  list(starts, from, data, count);
  list(ends, to, nullptr, &room);
}

void cuGraphGetEdges(CUgraph graph, CUgraphNode* from, CUgraphNode* to, size_t* count) {
  driver::cuGraphGetEdges_v2(graph, from, to, nullptr, count);
}

void cuGraphNodeGetDependencies_v2(CUgraphNode node, CUgraphNode* nodes, CUgraphEdgeData* data,
                                   size_t* count) {
  list(nodeOf(node).dependencies, nodes, data, count);
}

void cuGraphNodeGetDependencies(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  driver::cuGraphNodeGetDependencies_v2(node, nodes, nullptr, count);
}

void cuGraphNodeGetDependentNodes_v2(CUgraphNode handle, CUgraphNode* nodes, CUgraphEdgeData* data,
                                     size_t* count) {
  const Node& node = nodeOf(handle);
  std::vector<Edge> dependents;
  for (const auto& other : node.graph->nodes) {
    if (const auto edge = findEdge(*other, node); edge != other->dependencies.end())
      dependents.push_back({other.get(), edge->data});
  }
  list(dependents, nodes, data, count);
}

void cuGraphNodeGetDependentNodes(CUgraphNode node, CUgraphNode* nodes, size_t* count) {
  driver::cuGraphNodeGetDependentNodes_v2(node, nodes, nullptr, count);
}

void cuGraphAddDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                               const CUgraphEdgeData* data, size_t count) {
  for (const auto& [start, end] : endsOf(graph, from, to, count)) {
    require(findEdge(*end, *start) == end->dependencies.end());
    end->dependencies.push_back({start, data ? *data++ : CUgraphEdgeData{}});
  }
}

void cuGraphAddDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                            size_t count) {
  driver::cuGraphAddDependencies_v2(graph, from, to, nullptr, count);
}

void cuGraphRemoveDependencies_v2(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                                  const CUgraphEdgeData*, size_t count) {
  for (const auto& [start, end] : endsOf(graph, from, to, count)) {
    const auto edge = findEdge(*end, *start);
    require(edge != end->dependencies.end());
    end->dependencies.erase(edge);
  }
}

void cuGraphRemoveDependencies(CUgraph graph, const CUgraphNode* from, const CUgraphNode* to,
                               size_t count) {
  driver::cuGraphRemoveDependencies_v2(graph, from, to, nullptr, count);
}

void cuGraphDebugDotPrint(CUgraph graph, const char* path, unsigned) {
  const std::string dot = text("digraph dot {\n", dotStatements(graphOf(graph)), "}\n");
  require(path != nullptr);
  std::FILE* file = std::fopen(path, "w");
  require(file != nullptr, CUDA_ERROR_OPERATING_SYSTEM);
  const bool written = std::fputs(dot.c_str(), file) >= 0;
  require(std::fclose(file) == 0 && written, CUDA_ERROR_OPERATING_SYSTEM);
}

void cuUserObjectCreate(CUuserObject* result, void* pointer, CUhostFn destroy, unsigned references,
                        unsigned flags) {
  require(result && destroy && references != 0 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
  UserObject& object = create<UserObject>();
  object.object = std::shared_ptr<void>(pointer, destroy);
  object.references = references;
  *result = handleOf(object);
}

void cuUserObjectRetain(CUuserObject object, unsigned count) {
  require(count != 0);
  userObjectOf(object).references += count;
}

void cuUserObjectRelease(CUuserObject handle, unsigned count) {
  UserObject& object = userObjectOf(handle);
  require(count != 0 && count <= object.references);
  object.references -= count;
  if (object.references == 0)
    retire(object);
}

void cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count, unsigned flags) {
  require(count != 0 && flags <= CU_GRAPH_USER_OBJECT_MOVE);
  auto& references = graphOf(graph).userReferences;
  references.insert(references.end(), count, {object, userObjectOf(object).object});
  if (flags == CU_GRAPH_USER_OBJECT_MOVE)
    driver::cuUserObjectRelease(object, count);
}

void cuGraphReleaseUserObject(CUgraph graph, CUuserObject object, unsigned count) {
  auto& references = graphOf(graph).userReferences;
  require(count != 0 && count <= std::ranges::count(references, object, &UserReference::handle));
  for (; count > 0; --count)
    references.erase(std::ranges::find(references, object, &UserReference::handle));
}

} // namespace vgpu::driver
