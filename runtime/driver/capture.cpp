#include "runtime/driver/capture.h"

#include "runtime/driver/graph.h"

#include <algorithm>
#include <unordered_set>

namespace vgpu::driver {

struct Capture {
  uint64_t id = 0;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  std::thread::id thread;
  std::shared_ptr<Graph> graph;
  bool ownsGraph = false;
  bool spoiled = false;
  std::vector<std::shared_ptr<Stream>> streams; ///< It began in the first.
};

namespace {

std::vector<std::shared_ptr<Capture>>& captures() {
  static auto& underWay = *new std::vector<std::shared_ptr<Capture>>;
  return underWay;
}

[[noreturn]] void spoil(Capture& capture, CUresult status) {
  capture.spoiled = true;
  fail(status);
}

template <class Predicate> void spoilEach(CUresult status, Predicate forbids) {
  bool any = false;
  for (const auto& capture : captures()) {
    if (forbids(*capture))
      any = capture->spoiled = true;
  }
  require(!any, status);
}

Capture& intactCapture(const Stream& stream) {
  require(!stream.capture->spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  return *stream.capture;
}

bool holdsUpLegacyStream(const Capture& capture, const Context& context) {
  return std::ranges::any_of(capture.streams, [&](const auto& stream) {
    return stream->context.get() == &context && stream->isBlocking();
  });
}

bool takesPlaceIn(const Capture& capture, const Context& context) {
  return std::ranges::any_of(capture.streams,
                             [&](const auto& stream) { return stream->context.get() == &context; });
}

void join(Stream& stream, const std::shared_ptr<Capture>& capture) {
  stream.capture = capture;
  capture->streams.push_back(share(stream));
}

void extend(Frontier& frontier, const Frontier& more) {
  for (const auto& node : more) {
    if (std::ranges::find(frontier, node) == frontier.end())
      frontier.push_back(node);
  }
}

Frontier frontierOf(const Graph& graph, const CUgraphNode* handles, size_t count) {
  Frontier frontier;
  for (Node* node : nodesOf(graph, handles, count))
    frontier.push_back(share(*node));
  return frontier;
}

/// Without the nodes that the program has destroyed meanwhile.
std::vector<Node*> liveNodes(const Frontier& frontier) {
  std::vector<Node*> nodes;
  for (const auto& node : frontier) {
    if (node->graph)
      nodes.push_back(node.get());
  }
  return nodes;
}

/// Whether the work of every other stream leads back into the first.
bool isJoined(const Capture& capture) {
  std::vector<Node*> toVisit = liveNodes(capture.streams.front()->frontier);
  std::unordered_set<const Node*> reached(toVisit.begin(), toVisit.end());
  while (!toVisit.empty()) {
    const Node* node = toVisit.back();
    toVisit.pop_back();
    for (const Edge& edge : node->dependencies) {
      if (reached.insert(edge.node).second)
        toVisit.push_back(edge.node);
    }
  }
  return std::ranges::all_of(capture.streams, [&](const auto& stream) {
    return std::ranges::all_of(liveNodes(stream->frontier),
                               [&](const Node* node) { return reached.contains(node); });
  });
}

void end(Capture& capture, bool keepGraph) {
  const std::shared_ptr<Capture> kept = capture.streams.front()->capture;
  for (const auto& stream : std::exchange(capture.streams, {})) {
    stream->capture.reset();
    stream->frontier.clear();
  }
  std::erase(captures(), kept);
  capture.graph->capturing = false;
  if (!keepGraph && capture.ownsGraph)
    capture.graph->destroy();
}

void begin(CUstream handle, CUstreamCaptureMode mode, Graph* into, Frontier frontier) {
  Stream& stream = streamOf(handle);
  require(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
  require(!stream.isLegacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
  const auto capture = std::make_shared<Capture>(nextId(), mode, std::this_thread::get_id(),
                                                 share(into ? *into : create<Graph>()), !into);
  capture->graph->capturing = true;
  captures().push_back(capture);
  join(stream, capture);
  stream.frontier = std::move(frontier);
}

CUstreamCaptureStatus captureStatus(const Stream& stream) {
  for (const auto& capture : captures()) {
    require(!stream.isLegacy() || !holdsUpLegacyStream(*capture, *stream.context),
            CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  }
  if (!stream.capture)
    return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.capture->spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

} // namespace

void addToCapture(Stream& stream, OperationPtr operation) {
  Graph& graph = *intactCapture(stream).graph;
  stream.frontier = {share(graph.add(std::move(operation), liveNodes(stream.frontier)))};
}

void recordInCapture(Stream& stream, Event& event) {
  intactCapture(stream);
  event.capture = stream.capture;
  event.captured = true;
  event.frontier = stream.frontier;
}

void waitInCapture(Stream& stream, const Event& event) {
  if (!event.captured) {
    // Only an event that was never recorded ties the graph to nothing outside it.
    if (event.ticket.queue)
      spoil(intactCapture(stream), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    return;
  }
  const std::shared_ptr<Capture> capture = event.capture.lock();
  if (!capture) {
    spoilCaptureOf(stream);
    fail(CUDA_ERROR_INVALID_VALUE);
  }
  require(!capture->spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (stream.isLegacy())
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (!stream.capture) {
    join(stream, capture);
  } else if (stream.capture != capture) {
    spoilCaptureOf(stream);
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  }
  extend(stream.frontier, event.frontier);
}

void spoilCaptureOf(const Stream& stream) {
  if (stream.capture)
    stream.capture->spoiled = true;
}

void refuseWhileCapturing(Stream& stream) {
  if (stream.capture)
    spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

void refuseLegacyStreamDuringCapture(const Context& context) {
  spoilEach(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
            [&](const Capture& capture) { return holdsUpLegacyStream(capture, context); });
}

void refuseToSynchronizeCaptures(const Context& context) {
  spoilEach(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
            [&](const Capture& capture) { return takesPlaceIn(capture, context); });
}

void refuseUnsafeCall() {
  spoilEach(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, [](const Capture& capture) {
    const CUstreamCaptureMode mode = thisThread().captureMode;
    if (mode == CU_STREAM_CAPTURE_MODE_RELAXED || capture.mode == CU_STREAM_CAPTURE_MODE_RELAXED)
      return false;
    return capture.thread == std::this_thread::get_id() ||
           (mode == CU_STREAM_CAPTURE_MODE_GLOBAL && capture.mode == mode);
  });
}

void refuseCapturedEvent(const Event& event) {
  if (const auto capture = event.capture.lock())
    spoil(*capture, CUDA_ERROR_CAPTURED_EVENT);
  fail(CUDA_ERROR_INVALID_VALUE);
}

void abandonCapturesIn(const Context& context) {
  for (const auto& capture : std::vector(captures())) {
    if (takesPlaceIn(*capture, context))
      end(*capture, false);
  }
}

void abandonCaptureFrom(const Stream& stream) {
  if (stream.capture && stream.capture->streams.front().get() == &stream)
    end(*stream.capture, false);
}

void cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  begin(stream, mode, nullptr, {});
}

void cuStreamBeginCaptureToGraph(CUstream stream, CUgraph handle, const CUgraphNode* dependencies,
                                 const CUgraphEdgeData*, size_t count, CUstreamCaptureMode mode) {
  Graph& graph = graphOf(handle);
  begin(stream, mode, &graph, frontierOf(graph, dependencies, count));
}

void cuStreamEndCapture(CUstream handle, CUgraph* result) {
  Stream& stream = streamOf(handle);
  setIfWanted(result, nullptr);
  const std::shared_ptr<Capture> capture = stream.capture;
  require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  if (capture->streams.front().get() != &stream)
    spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
              capture->thread == std::this_thread::get_id(),
          CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
  const bool joined = isJoined(*capture);
  end(*capture, joined && !capture->spoiled && result);
  require(!capture->spoiled, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  setIfWanted(result, handleOf(*capture->graph));
}

void cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  require(given(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
  std::swap(*mode, thisThread().captureMode);
}

void cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  given(status) = captureStatus(streamOf(stream));
}

void cuStreamGetCaptureInfo_v3(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id,
                               CUgraph* graph, const CUgraphNode** dependencies,
                               const CUgraphEdgeData** edges, size_t* count) {
  Stream& stream = streamOf(handle);
  given(status) = captureStatus(stream);
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
    return;
  stream.frontierHandles.clear();
  for (const Node* node : liveNodes(stream.frontier))
    stream.frontierHandles.push_back(handleOf(*node));
  stream.frontierEdges.resize(stream.frontierHandles.size());
  setIfWanted(id, stream.capture->id);
  setIfWanted(graph, handleOf(*stream.capture->graph));
  setIfWanted(dependencies, stream.frontierHandles.data());
  setIfWanted(edges, stream.frontierEdges.data());
  setIfWanted(count, stream.frontierHandles.size());
}

void cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                               CUgraph* graph, const CUgraphNode** dependencies, size_t* count) {
  driver::cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, nullptr, count);
}

void cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
  driver::cuStreamGetCaptureInfo_v2(stream, status, id, nullptr, nullptr, nullptr);
}

void cuStreamUpdateCaptureDependencies_v2(CUstream handle, CUgraphNode* dependencies,
                                          const CUgraphEdgeData*, size_t count, unsigned flags) {
  Stream& stream = streamOf(handle);
  require(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES);
  require(stream.capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  const Frontier nodes = frontierOf(*intactCapture(stream).graph, dependencies, count);
  if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
    stream.frontier.clear();
  extend(stream.frontier, nodes);
}

void cuStreamUpdateCaptureDependencies(CUstream stream, CUgraphNode* dependencies, size_t count,
                                       unsigned flags) {
  driver::cuStreamUpdateCaptureDependencies_v2(stream, dependencies, nullptr, count, flags);
}

} // namespace vgpu::driver
