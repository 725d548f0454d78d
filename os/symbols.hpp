// Call stacks, and the names of their frames.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tessera::os {

/// Fills `frames` with an address inside each call on this thread's stack, innermost first, and
/// returns those that it filled. It needs unwind tables, but no frame pointers.
std::span<std::uintptr_t> capture_stack(std::span<std::uintptr_t> frames) noexcept;

/// Reads the symbol tables of the loaded modules' files, each when it is first needed. dladdr would
/// know only exported functions.
class Symbols {
 public:
  Symbols();

  /// The mangled name of the function that holds `address`; failing that "MODULE+0xOFFSET", as
  /// addr2line takes it; failing that the address.
  std::string name_of(std::uintptr_t address);

 private:
  struct Function {
    std::uintptr_t bytes;
    std::size_t name;  ///< Its place in `names`.
  };
  struct Module {
    void read();

    std::string path;
    std::uintptr_t base = 0;
    std::uintptr_t begin = UINTPTR_MAX;
    std::uintptr_t end = 0;
    bool is_read = false;
    std::map<std::uintptr_t, Function> functions;
    std::vector<char> names;
  };

  std::vector<Module> modules_;
};

/// Returns `name` itself if it is not a mangled one.
std::string demangled(const std::string& name);

}  // namespace tessera::os
