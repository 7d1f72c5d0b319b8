// A launch that moves only when it is told to, forwards or backwards.
#pragma once

#include "vgpu/events.h"

namespace vgpu {

enum class StopReason : uint8_t {
  Start, ///< Nothing has run yet, or there is no further to go back.
  Step,
  Breakpoint,
  Watchpoint,
  Finding,     ///< The checker has found a bug in the next instruction.
  Fault,       ///< The next instruction faults, or the threads are in a deadlock.
  Interrupted, ///< By LaunchOptions::watch.
  WarpExited,  ///< The warp that was stepped has no thread left.
  End,         ///< Every thread has exited.
};

struct Stop {
  StopReason reason = StopReason::Start;
  WarpId warp;
  uint32_t lane = 0;
  uint32_t number = 0; ///< Of the breakpoint or watchpoint.
  std::string message; ///< A diagnostic, or a watchpoint's old and new values.
};

/// The lanes of a warp that are at one instruction.
struct LaneGroup {
  uint32_t mask = 0;
  Location location; ///< What they run next or, if they wait, what they wait in.
  bool waiting = false;
};

struct WarpState {
  WarpId id;
  uint32_t live = 0;             ///< The lanes that have not exited.
  uint32_t mask = 0;             ///< Those that run next; 0 if all wait or have exited.
  std::vector<LaneGroup> groups; ///< Several if it has diverged. Those of `mask` come first.
};

/// Blocks run one after another, unless they wait for each other, and only those under way have
/// registers and shared memory. Use it from one thread at a time. Buffers can be read whenever it
/// has stopped, and must outlive it. Destroying it abandons what is left of the launch.
class VGPU_API PausedLaunch {
public:
  /// Stops before the first instruction. `options.watch` is called on the caller's thread while a
  /// call runs long, and may interrupt that call.
  PausedLaunch(const Kernel& kernel, const LaunchOptions& options,
               const std::vector<Argument>& arguments = {});
  PausedLaunch(PausedLaunch&&) noexcept;
  PausedLaunch& operator=(PausedLaunch&&) noexcept;
  ~PausedLaunch();

  /// Why it last stopped.
  Stop stop() const;

  /// Runs one instruction of the warp. Others run only as far as they must for that: earlier
  /// blocks, and warps that it waits for. Where the order of warps can show in the results, as with
  /// `printf`, the warps of a block move together.
  Stop step(const WarpId& warp = {});
  /// Goes back to just before the warp's last instruction. What is then run again prints nothing
  /// and sends no events.
  Stop stepBack(const WarpId& warp = {});
  /// Runs until a breakpoint, a watchpoint, a finding, a fault or the end.
  Stop resume();
  Stop resumeBack();
  /// Runs the rest without stopping, and throws what Kernel::launch would. Nothing moves after it.
  void finish();

  /// These take what the debugger's `break` and `watch` do, such as "saxpy.cu:5" with the condition
  /// "threadIdx.x == 3", or "y[7]". They return a number for `remove`.
  uint32_t addBreakpoint(std::string_view place, std::string_view condition = {});
  uint32_t addWatchpoint(std::string_view expression);
  void remove(uint32_t number);

  /// Those of the blocks that are under way.
  std::vector<WarpId> warps() const;
  WarpState state(const WarpId& warp = {}) const;
  /// A register of the function that the warp is in, with the type that it was declared with.
  RegisterValue readRegister(std::string_view name, const WarpId& warp = {}) const;
  std::vector<RegisterValue> registers(const WarpId& warp = {}) const;
  /// The innermost comes first.
  std::vector<Location> callStack(const WarpId& warp = {}, uint32_t lane = 0) const;
  /// `space` is "generic", "global", "shared", "local", "const" or "param", as that lane sees it.
  std::vector<std::byte> readMemory(std::string_view space, uint64_t address, size_t size,
                                    const WarpId& warp = {}, uint32_t lane = 0) const;
  /// The bytes of a variable of the PTX, such as a shared array, by its name there or in C++.
  std::vector<std::byte> readVariable(std::string_view name, const WarpId& warp = {},
                                      uint32_t lane = 0) const;
  /// What the debugger's `print` shows of an expression for one thread, such as "tile[3] * 2".
  std::string evaluate(std::string_view expression, const WarpId& warp = {},
                       uint32_t lane = 0) const;

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace vgpu
