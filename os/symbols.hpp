// Call stacks, and the names of their frames.
#pragma once

#include <cstdint>
#include <span>
#include <string>

struct backtrace_state;

namespace tessera::os {

/// Fills `frames` with an address inside each call on this thread's stack, innermost first, and
/// returns those that it filled. It needs unwind tables, but no frame pointers.
std::span<std::uintptr_t> capture_stack(std::span<std::uintptr_t> frames) noexcept;

/// The symbol tables of the modules that are loaded now, as libbacktrace reads them. dladdr would
/// know only exported functions.
class Symbols {
 public:
  Symbols();

  /// The mangled name of the function that holds `address`; failing that "MODULE+0xOFFSET", as
  /// addr2line takes it; failing that the address.
  [[nodiscard]] std::string name_of(std::uintptr_t address) const;

 private:
  backtrace_state* state_ = nullptr;
};

/// Returns `name` itself if it is not a mangled one.
std::string demangled(const std::string& name);

}  // namespace tessera::os
