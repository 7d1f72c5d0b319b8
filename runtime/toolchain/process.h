// Starting other programs.
#pragma once

#include "runtime/toolchain/support.h"

namespace vgpu::toolchain {

struct ProcessOptions {
  /// Files for the three standard streams. An empty name leaves the stream as ours.
  std::string input, output, errors;
  /// In seconds; 0 is none. It ends all children of this process, so it is not for a library.
  double timeout = 0;
  /// The signals that would end this process go to that one instead.
  bool passSignals = false;
};

struct Outcome {
  int status = 0;
  int signal = 0; ///< The one that ended it, if any did.
  bool timedOut = false;

  static Outcome ofWaitStatus(int status);
  bool succeeded() const { return status == 0 && signal == 0; }
  /// Dies of the same signal, or else returns the status to exit with.
  int passOn() const;
  int asShellStatus() const { return signal != 0 ? 128 + signal : status; }
};

/// Both search PATH, and throw if the command cannot be started.
Outcome runProcess(const Words& command, const ProcessOptions& options = {});
[[noreturn]] void replaceProcess(const Words& command);

std::optional<std::string> findProgram(const std::string& name);

/// Empty if it is not set.
std::string getVariable(const char* name);
void setVariable(const char* name, const std::string& value);
/// These add to a list that is separated by colons.
void prependToVariable(const char* name, const std::string& entry);
void appendToVariable(const char* name, const std::string& entry);

/// A new folder that goes, with all that is in it, when this does.
class ScratchFolder {
public:
  ScratchFolder();
  explicit ScratchFolder(const std::string& parent);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

private:
  std::string path_;
};

} // namespace vgpu::toolchain
