// A report in the forms that people read. Each takes the JSON of `--report`.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace vgpu::rt {

using Json = nlohmann::ordered_json;

/// A short table for a terminal, and the changes worth most. Empty if the device did nothing.
std::string summaryOf(const Json& report);
/// One page that needs no other file. It quotes the source files, if they are still there.
/// `baseline` is an earlier run's report to compare with, or null.
std::string pageOf(const Json& report, const Json& baseline);
/// The timeline in the trace event format, which Perfetto reads.
std::string traceOf(const Json& report);

} // namespace vgpu::rt
