// The kinds of work that a stream queues and a graph holds. Each is checked when it is made, and
// never changes.
#pragma once

#include "runtime/driver/platform.h"
#include "runtime/transfer.h"

#include <variant>

namespace vgpu::driver {

class Event;
class Graph;

struct KernelCall {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_KERNEL;
  rt::Launch launch;
  CUfunction function;
};

struct Copy {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_MEMCPY;
  CUDA_MEMCPY3D description;
  rt::Rows to, from;
  rt::Box box;
  std::shared_ptr<const void> keptTarget, keptSource; ///< Arrays, or staged bytes.
};

struct Fill {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_MEMSET;
  CUDA_MEMSET_NODE_PARAMS description;
  rt::Rows to;
  rt::Box box;
};

struct HostCall {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_HOST;
  CUDA_HOST_NODE_PARAMS call;
};

struct ChildGraph {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_GRAPH;
  std::shared_ptr<Graph> graph;
};

struct Nothing {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_EMPTY;
};

struct EventWait {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_WAIT_EVENT;
  std::shared_ptr<Event> event;
};

struct EventRecord {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_EVENT_RECORD;
  std::shared_ptr<Event> event;
};

/// A graph's allocation has its address from the start, and is the program's once the node has run.
struct Allocate {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_MEM_ALLOC;
  rt::Lease memory;
  std::vector<CUmemAccessDesc> access;
};

struct Free {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_MEM_FREE;
  CUdeviceptr address;
};

/// Writes of single words, and waits for them.
struct WordOperations {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_BATCH_MEM_OP;
  std::vector<CUstreamBatchMemOpParams> descriptions;
  std::vector<std::byte*> words;
};

struct Conditional {
  static constexpr auto kType = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  CUgraphConditionalNodeType type;
  std::byte* value; ///< A word that kernels set. Its device address is the handle.
  std::vector<std::shared_ptr<Graph>> bodies;
};

struct Operation {
  std::variant<Nothing, KernelCall, Copy, Fill, HostCall, ChildGraph, EventWait, EventRecord,
               Allocate, Free, WordOperations, Conditional>
      what;

  template <class Kind> const Kind* as() const { return std::get_if<Kind>(&what); }
  CUgraphNodeType type() const;
};

using OperationPtr = std::shared_ptr<const Operation>;

OperationPtr shareOperation(Operation operation);

KernelCall makeKernelCall(Context& context, CUfunction function, const rt::Shape& shape,
                          void** arguments, void** extra);
/// Notes what an attribute of a launch or of a kernel node says about the shape.
void applyAttribute(rt::Shape& shape, CUlaunchAttributeID id, const CUlaunchAttributeValue& value);
Copy makeCopy(const CUDA_MEMCPY3D& description);
Fill makeFill(const CUDA_MEMSET_NODE_PARAMS& description, size_t slicePitch = 0, size_t depth = 1);
WordOperations makeWordOperations(std::span<const CUstreamBatchMemOpParams> descriptions);
Allocate makeAllocate(unsigned device, size_t bytes, std::span<const CUmemAccessDesc> access);

/// Adds the operation to the stream's capture, or else issues it.
void submit(Stream& stream, Operation operation);
/// Does the operation's bookkeeping now, and queues the rest. Not for graphs within graphs.
void issue(Stream& stream, const OperationPtr& operation);
/// The queued part, which runs without the lock.
void perform(const Operation& operation, const Session& session);
void perform(const WordOperations& operations, const Session& session);

} // namespace vgpu::driver
