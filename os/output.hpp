#pragma once

#include <cstddef>
#include <string_view>

namespace tessera::os {

/// Somewhere to append text. Any call can wait without limit. One thread makes, uses and destroys
/// it.
class Output {
 public:
  Output() = default;
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  virtual ~Output() = default;

  /// Returns an errno, or zero.
  virtual int open() = 0;

  /// Returns how much was written.
  virtual std::size_t append(std::string_view text) = 0;

  /// Removes the last `bytes` that were written, if this kind of output allows it.
  virtual void take_back(std::size_t /*bytes*/) const {}

  /// Sets what has been written aside, or returns false if this kind of output cannot. It still
  /// takes what is appended until `close`, and after that a new one begins.
  [[nodiscard]] virtual bool retire() const { return false; }
  virtual void close() {}
};

}  // namespace tessera::os
