// Graphs as programs build them.
#pragma once

#include "runtime/driver/operation.h"
#include "runtime/driver/streams.h"

namespace vgpu::driver {

struct Edge {
  Node* node = nullptr;
  CUgraphEdgeData data{}; ///< Kept for queries. Every edge is run as a full dependency.
};

class Node final : public Object {
public:
  using Handle = CUgraphNode;

  /// The graphs that its operation holds end with it.
  void replace(OperationPtr next);

  Graph* graph = nullptr; ///< Null once it is destroyed.
  uint64_t id = 0, originalId = 0;
  OperationPtr operation;
  std::vector<Edge> dependencies;
  LaunchAttributes attributes;
  std::vector<void*> argumentPointers; ///< Storage for the results of queries.
  std::vector<CUgraph> bodyHandles;
};

/// A value that a conditional node tests.
struct Condition {
  rt::Lease value;
  std::optional<uint32_t> initial; ///< What each launch starts it with.
};

/// One reference to a program's object, which is destroyed with the last.
struct UserReference {
  CUuserObject handle;
  std::shared_ptr<void> object;
};

class Graph final : public Object {
public:
  using Handle = CUgraph;

  Node& add(OperationPtr operation, const std::vector<Node*>& dependencies);
  void remove(Node& node);
  std::shared_ptr<Graph> clone() const;
  /// Ends its handle, and those of its nodes and inner graphs.
  void destroy();
  /// Nodes that allocate, free or branch tie a graph to one executable, and forbid copies of it.
  bool hasTiedNodes() const;

  std::vector<std::shared_ptr<Node>> nodes; ///< In the order of their making.
  std::vector<Condition> conditions;
  std::vector<UserReference> userReferences;
  std::weak_ptr<const Object> executable; ///< The one that it is tied to.
  bool inner = false;                     ///< A node owns it.
  bool capturing = false;
};

Graph& graphOf(CUgraph handle);
Node& nodeOf(CUgraphNode handle);
/// They must be distinct nodes of that graph.
std::vector<Node*> nodesOf(const Graph& graph, const CUgraphNode* handles, size_t count);
std::vector<std::shared_ptr<Graph>> innerGraphs(const Operation& operation);

/// What the parameters describe, for a node that exists. A child graph is not copied.
Operation operationFor(const CUgraphNodeParams& parameters, const Node& node);
/// The same for an executable graph's copy of the node.
void setParameters(CUgraphExec executable, CUgraphNode node, const CUgraphNodeParams& parameters);

} // namespace vgpu::driver
