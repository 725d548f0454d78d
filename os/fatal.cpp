#include "os/fatal.hpp"

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

namespace tessera::os {

void fatal(std::string_view message) noexcept {
  const auto part = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array parts{part("tessera: "), part(message), part("\n")};
  [[maybe_unused]] const auto written = ::writev(STDERR_FILENO, parts.data(), parts.size());
  std::abort();
}

}  // namespace tessera::os
