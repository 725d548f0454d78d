#pragma once

#include <array>
#include <new>
#include <stdexcept>
#include <string_view>

namespace tessera::inline v1 {

/// An option is unknown, malformed, out of range or at odds with another.
class OptionError : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// An object does not fit even after a full collection. The heap stays whole and usable.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::string_view message) noexcept {
    message.copy(message_.data(), message_.size() - 1);
  }

  [[nodiscard]] const char* what() const noexcept override { return message_.data(); }

 private:
  std::array<char, 256> message_{};
};

}  // namespace tessera::inline v1
