// Call stacks, and the names of their frames.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

struct backtrace_state;

namespace tessera::os {

/// Fills `frames` with an address inside each call on this thread's stack, innermost first, and
/// returns those that it filled. It needs unwind tables, but no frame pointers.
std::span<std::uintptr_t> capture_stack(std::span<std::uintptr_t> frames) noexcept;

/// A function that was running at some address, perhaps inlined.
struct SourceFrame {
  std::string symbol;  ///< Mangled, if the debugging information has that.
  std::string file;    ///< Empty if it is not known.
  std::uint64_t line = 0;
};

/// An executable part of a loaded module.
struct CodeSegment {
  std::string path;
  std::uintptr_t begin;
  std::uintptr_t end;
  std::uint64_t file_offset;
};

/// The program's come first.
std::vector<CodeSegment> code_segments();

/// The symbol tables of the modules that are loaded now, as libbacktrace reads them. dladdr would
/// know only exported functions.
class Symbols {
 public:
  Symbols();

  /// The mangled name of the function that holds `address`; failing that "MODULE+0xOFFSET", as
  /// addr2line takes it; failing that the address.
  [[nodiscard]] std::string name_of(std::uintptr_t address) const;
  /// The functions that are inlined at `address`, from the innermost, and last the one that holds
  /// it.
  [[nodiscard]] std::vector<SourceFrame> frames_at(std::uintptr_t address) const;

 private:
  backtrace_state* state_ = nullptr;
};

/// Returns `name` itself if it is not a mangled one.
std::string demangled(const std::string& name);

}  // namespace tessera::os
