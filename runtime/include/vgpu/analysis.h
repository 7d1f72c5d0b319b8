// What a device can look for in the launches that it runs, and what it finds.
#pragma once

#include "vgpu/error.h"

#include <functional>
#include <vector>

namespace vgpu {

/// An instruction and a thread that ran it, or else a call of the host, such as a copy.
struct FindingSite : FaultSite {
  std::string description; ///< Such as "4-byte shared store".
  std::string kernel;      ///< Empty for the host.
  std::string ptxFile;
  bool hasThread = false; ///< Otherwise `block` and `thread` say nothing.
};

/// One bug, however many threads or launches run into it.
struct Finding {
  std::string kind;  ///< Such as "race" or "out-of-bounds".
  std::string space; ///< "global", "shared", "local", "const" or "param". May be empty.
  std::string message;
  std::string variable;          ///< Such as "buffer 'x'". May be empty.
  std::optional<int64_t> offset; ///< In bytes from the start of the variable.
  std::string advice;            ///< The likely fix.
  FindingSite site;
  std::vector<FindingSite> related;
  std::string text; ///< All of it, ready to print.
};

struct AnalysisOptions {
  /// Looks for races, bad accesses, unwritten values, wrong masks and deadlocks.
  bool check = false;
  /// A file that says which findings to leave out.
  std::string suppressions;
  /// Receives each new finding, one call at a time. If empty, its text goes to standard error.
  std::function<void(const Finding&)> onFinding;
  /// Runs warps and blocks in the random order that this seed gives.
  std::optional<uint64_t> schedule;

  /// Counts what each launch costs, and estimates its time on a card. See vgpu/profile.h.
  bool profile = false;
  /// Then also writes the summary to standard error when the device goes.
  bool printProfile = false;

  /// These limit what is analysed; empty is all. Kernels are names or patterns with `*`, and the
  /// others are numbers or ranges, counted from 0, as in "0,4-7". Commas divide all three.
  std::string kernels, launches, blocks;

  /// Where the JSON report goes when the device does. In a folder, it gets a name of its own.
  std::string report;
};

} // namespace vgpu
