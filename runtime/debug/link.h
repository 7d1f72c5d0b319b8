// The connection between `vgpu debug`, which has the terminal, and the process that runs kernels.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace vgpu::debug {

/// Holds the path of the socket. While it is set, launches stop for the debugger.
constexpr const char* kDebuggerVariable = "VGPU_DEBUGGER";
bool isDebugged();

struct Message {
  enum class Kind : char {
    // To the terminal.
    Output = 'O',
    Refusal = 'R', ///< The last command failed.
    Prompt = 'P',
    // From it.
    Command = 'C',
    Interrupt = 'I',
  };

  Kind kind;
  std::string text;
};

/// A local socket. All of it throws Error if the system refuses.
class Link {
public:
  /// Longer output is sent in pieces, and a longer command is refused.
  static constexpr size_t kLongestText = 16 * 1024;

  static Link listen(const std::string& path);
  static Link connect(const std::string& path);
  Link accept() const;

  Link(Link&& other) noexcept;
  Link& operator=(Link&& other) noexcept;
  ~Link();

  /// It is dropped if the other end has gone.
  void send(Message::Kind kind, std::string_view text = {}) const;
  /// Waits for one. Gives nothing once the other end has gone.
  std::optional<Message> receive() const;
  /// Whether `receive` would return at once.
  bool hasNews() const;
  /// Tells the other end that no more will come.
  void hangUp() const;
  int descriptor() const { return descriptor_; }

private:
  explicit Link(int descriptor);

  int descriptor_;
};

} // namespace vgpu::debug
