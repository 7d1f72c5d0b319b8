#include "runtime/debug/debugger.h"

#include "runtime/debug/console.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

namespace vgpu::debug {
namespace {

class Debugger final : public rt::Instrument, public rt::Conductor {
public:
  Debugger(rt::Instruments& instruments, std::string socket)
      : instruments_(instruments), socket_(std::move(socket)) {}

  std::unique_ptr<rt::Probe> probe(const rt::LaunchEvent& event) override {
    return event.selected && !detached_ ? std::make_unique<Handover>(*this) : nullptr;
  }

  /// Launches that would run side by side take turns, since there is one terminal.
  void conduct(const vm::Machine& machine, const vm::Launch& launch) override {
    const std::scoped_lock lock(mutex_);
    if (!console_)
      console_.emplace(Link::connect(socket_), [this] { leave(); });
    console_->attend(machine, launch, instruments_.report(), buffers);
    detached_ = console_->detached();
  }

  std::vector<NamedMemory> buffers;

private:
  struct Handover final : rt::Probe {
    explicit Handover(Debugger& debugger) : debugger(debugger) {}
    vm::Observer* observer() override { return nullptr; }
    rt::Conductor* conductor() override { return &debugger; }

    Debugger& debugger;
  };

  /// The program is in the middle of a launch, so its own tidying up could wait for ever.
  [[noreturn]] void leave() const {
    instruments_.saveReport();
    std::fflush(stdout);
    _exit(0);
  }

  rt::Instruments& instruments_;
  std::string socket_;
  std::mutex mutex_;
  std::optional<Console> console_;
  std::atomic<bool> detached_ = false;
};

} // namespace

void attachDebugger(rt::Instruments& instruments) {
  if (isDebugged())
    instruments.add(std::make_shared<Debugger>(instruments, std::getenv(kDebuggerVariable)));
}

void describeBuffer(const Device& device, const std::string& name, const Buffer& buffer,
                    launch::ElementType type) {
  if (auto* debugger = rt::instrumentsOf(device).find<Debugger>())
    debugger->buffers.push_back({name,
                                 name,
                                 {arrayOf(numberType(type), buffer.size() / type.size),
                                  vm::Place{ptx::Space::Global, buffer.address()}}});
}

std::vector<std::string> completions(std::string_view before) {
  return Console::completions(before);
}

} // namespace vgpu::debug
