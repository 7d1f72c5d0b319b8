#include "runtime/debug/link.h"

#include "runtime/launch_file/input.h"

#include <llvm/Support/Errno.h>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

namespace vgpu::debug {
namespace {

using llvm::sys::RetryAfterSignal;

int checked(int result) {
  if (result < 0)
    throw launch::badInput("cannot reach the debugger: {0}", llvm::sys::StrError());
  return result;
}

int newSocket() { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0); }

/// Calls `bind` or `connect`.
template <class Call> void atPath(Call call, int descriptor, const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path)
    throw launch::badInput("'{0}' is too long for a socket; set TMPDIR to a shorter path", path);
  path.copy(address.sun_path, path.size());
  checked(call(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address));
}

} // namespace

bool isDebugged() { return !llvm::StringRef(std::getenv(kDebuggerVariable)).empty(); }

Link::Link(int descriptor) : descriptor_(checked(descriptor)) {}

Link::Link(Link&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}

Link& Link::operator=(Link&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

Link::~Link() {
  if (descriptor_ >= 0)
    close(descriptor_);
}

Link Link::listen(const std::string& path) {
  Link link(newSocket());
  atPath(::bind, link.descriptor_, path);
  checked(::listen(link.descriptor_, SOMAXCONN));
  return link;
}

Link Link::connect(const std::string& path) {
  Link link(newSocket());
  atPath(::connect, link.descriptor_, path);
  return link;
}

Link Link::accept() const { return Link(accept4(descriptor_, nullptr, nullptr, SOCK_CLOEXEC)); }

void Link::send(Message::Kind kind, std::string_view text) const {
  do {
    const std::string packet = static_cast<char>(kind) + std::string(text.substr(0, kLongestText));
    RetryAfterSignal(-1, ::send, descriptor_, packet.data(), packet.size(), MSG_NOSIGNAL);
    text.remove_prefix(packet.size() - 1);
  } while (!text.empty());
}

std::optional<Message> Link::receive() const {
  std::string packet(kLongestText + 1, '\0');
  const ssize_t size = RetryAfterSignal(-1, ::recv, descriptor_, packet.data(), packet.size(), 0);
  if (size <= 0)
    return std::nullopt;
  return Message{static_cast<Message::Kind>(packet[0]), packet.substr(1, size - 1)};
}

bool Link::hasNews() const {
  pollfd wanted{.fd = descriptor_, .events = POLLIN};
  return poll(&wanted, 1, 0) > 0;
}

void Link::hangUp() const { shutdown(descriptor_, SHUT_WR); }

} // namespace vgpu::debug
