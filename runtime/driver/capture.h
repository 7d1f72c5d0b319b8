// Stream capture: work is added to a graph instead of being run.
#pragma once

#include "runtime/driver/operation.h"
#include "runtime/driver/streams.h"

namespace vgpu::driver {

void addToCapture(Stream& stream, OperationPtr operation);
void recordInCapture(Stream& stream, Event& event);
/// For when the stream, the event or both belong to a capture.
void waitInCapture(Stream& stream, const Event& event);

/// For when an operation on the stream has failed.
void spoilCaptureOf(const Stream& stream);

// Each of these throws if a capture forbids the call, and spoils that capture.
void refuseWhileCapturing(Stream& stream);
void refuseLegacyStreamDuringCapture(const Context& context);
void refuseToSynchronizeCaptures(const Context& context);
/// For calls such as cuMemAlloc and cuEventSynchronize, whose effect a graph would not repeat.
void refuseUnsafeCall();
[[noreturn]] void refuseCapturedEvent(const Event& event);

void abandonCapturesIn(const Context& context);
/// The stream is being destroyed.
void abandonCaptureFrom(const Stream& stream);

} // namespace vgpu::driver
