#include "runtime/driver/operation.h"

#include "runtime/driver/allocations.h"
#include "runtime/driver/capture.h"
#include "runtime/driver/launch_recorder.h"
#include "runtime/driver/shared_file.h"

namespace vgpu::driver {

CUgraphNodeType Operation::type() const {
  return std::visit([]<class Kind>(const Kind&) { return Kind::kType; }, what);
}

OperationPtr shareOperation(Operation operation) {
  return std::make_shared<const Operation>(std::move(operation));
}

void submit(Stream& stream, Operation operation) {
  const OperationPtr shared = shareOperation(std::move(operation));
  if (stream.capture) {
    addToCapture(stream, shared);
    return;
  }
  issue(stream, shared);
  stream.limitBacklog();
}

void issue(Stream& stream, const OperationPtr& operation) {
  if (const auto* wait = operation->as<EventWait>()) {
    stream.enqueue({.after = {wait->event->ticket}});
  } else if (const auto* record = operation->as<EventRecord>()) {
    record->event->record(stream);
  } else if (const auto* allocate = operation->as<Allocate>()) {
    addGraphBlock(*stream.context, allocate->memory);
  } else if (const auto* free = operation->as<Free>()) {
    freeInOrder(free->address, stream);
  } else if (!operation->as<Nothing>()) {
    stream.enqueue({.run = [operation, session = stream.context->session] {
      session->attempt([&] { perform(*operation, *session); });
    }});
  }
}

void enterHostCode(const Session& session) {
  // The host can tell its other threads that the stream has come this far.
  if (const rt::MomentPtr moment = rt::MomentScope::current())
    session.hardware().instruments().order().hostLearns(moment->clock);
}

void perform(const Operation& operation, const Session& session) {
  const auto current = [](const rt::Rows& rows) {
    return rt::Rows{followExport(rows.first), rows.pitch, rows.slicePitch};
  };
  if (const auto* call = operation.as<KernelCall>()) {
    runForProgram(call->launch);
  } else if (const auto* copy = operation.as<Copy>()) {
    session.hardware().instruments().copy(current(copy->to), current(copy->from), copy->box);
  } else if (const auto* fill = operation.as<Fill>()) {
    session.hardware().instruments().fill(current(fill->to), fill->box, fill->description.value,
                                          fill->description.elementSize);
  } else if (const auto* host = operation.as<HostCall>()) {
    const InHostFunction scope;
    enterHostCode(session);
    host->call.fn(host->call.userData);
  } else if (const auto* words = operation.as<WordOperations>()) {
    perform(*words, session);
  }
}

} // namespace vgpu::driver
