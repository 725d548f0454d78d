#include "os/fatal.hpp"

#include <poll.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "os/host_state.hpp"

namespace tessera::os {

void notice(std::string_view message) noexcept {
  const HostState host;
  const BlockedSignals blocked;
  constexpr int patience_ms = 1000;
  pollfd stream{STDERR_FILENO, POLLOUT, 0};
  if (::poll(&stream, 1, patience_ms) == 0) return;
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array parts{part("tessera: "), part(message), part("\n")};
  if (::writev(STDERR_FILENO, parts.data(), parts.size()) >= 0) return;
  if (errno != EPIPE && errno != EFBIG) return;
  // Takes back the signal that the write has raised.
  sigset_t raised;
  ::sigemptyset(&raised);
  ::sigaddset(&raised, errno == EPIPE ? SIGPIPE : SIGXFSZ);
  const timespec at_once{};
  ::sigtimedwait(&raised, nullptr, &at_once);
}

void fatal(std::string_view message) noexcept {
  notice(message);
  std::abort();
}

}  // namespace tessera::os
