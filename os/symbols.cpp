#include "os/symbols.hpp"

#include <backtrace.h>
#include <cxxabi.h>
#include <link.h>
#include <unwind.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "os/file_thread.hpp"

namespace tessera::os {
namespace {

constexpr const char* own_program = "/proc/self/exe";

// libbacktrace reads the modules that are loaded when a state is first used, and cannot free one.
// So a state is kept until a module has come or gone.
constinit std::atomic<backtrace_state*> kept_state{nullptr};
constinit std::atomic<unsigned long long> kept_for_changes{0};

unsigned long long module_changes() {
  unsigned long long changes = 0;
  const auto note = [](dl_phdr_info* info, std::size_t /*size*/, void* count) {
    *static_cast<unsigned long long*>(count) = info->dlpi_adds + info->dlpi_subs;
    return 1;
  };
  ::dl_iterate_phdr(note, &changes);
  return changes;
}

struct Lookup {
  const char* name = nullptr;
  bool lacked_memory = false;
};

void note_error(void* lookup, const char* /*message*/, int error) {
  static_cast<Lookup*>(lookup)->lacked_memory |= error == ENOMEM;
}

Lookup look_up(backtrace_state* state, std::uintptr_t address) {
  Lookup lookup;
  const auto note_name = [](void* found, std::uintptr_t /*address*/, const char* name,
                            std::uintptr_t /*start*/,
                            std::uintptr_t /*bytes*/) { static_cast<Lookup*>(found)->name = name; };
  if (state != nullptr) ::backtrace_syminfo(state, address, note_name, note_error, &lookup);
  return lookup;
}

std::string hexadecimal(std::uintptr_t number) {
  std::array<char, 16> digits{};
  return "0x" +
         std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr);
}

std::string place_of(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    const char* module = nullptr;
  } search{address};
  const auto look_in = [](dl_phdr_info* info, std::size_t /*size*/, void* argument) {
    auto& wanted = *static_cast<Search*>(argument);
    for (const Elf64_Phdr& segment : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
      const std::uintptr_t offset = wanted.address - info->dlpi_addr;
      if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
      wanted = {offset, info->dlpi_name};
      return 1;
    }
    return 0;
  };
  if (::dl_iterate_phdr(look_in, &search) == 0) return hexadecimal(address);
  std::error_code unreadable;
  const std::filesystem::path path = *search.module != '\0'
                                         ? search.module
                                         : std::filesystem::read_symlink(own_program, unreadable);
  return path.filename().string() + '+' + hexadecimal(search.address);
}

}  // namespace

std::span<std::uintptr_t> capture_stack(std::span<std::uintptr_t> frames) noexcept {
  std::span<std::uintptr_t> left = frames;
  const auto step = [](_Unwind_Context* context, void* argument) {
    auto& room = *static_cast<std::span<std::uintptr_t>*>(argument);
    const std::uintptr_t returns_to = ::_Unwind_GetIP(context);
    if (room.empty() || returns_to == 0) return _URC_END_OF_STACK;
    room.front() = returns_to - 1;
    room = room.subspan(1);
    return _URC_NO_REASON;
  };
  ::_Unwind_Backtrace(step, &left);
  return frames.first(frames.size() - left.size());
}

Symbols::Symbols() {
  const unsigned long long changes = module_changes();
  if (kept_for_changes == changes) {
    state_ = kept_state;
    return;
  }
  // The first look-up opens the files, and takes its memory straight from the kernel.
  const bool lacked_memory = FileThread().ask([&] {
    Lookup creation;
    state_ = ::backtrace_create_state(own_program, /*threaded=*/1, note_error, &creation);
    return creation.lacked_memory || look_up(state_, 0).lacked_memory;
  });
  if (lacked_memory) return;
  kept_state = state_;
  kept_for_changes = changes;
}

std::string Symbols::name_of(std::uintptr_t address) const {
  const char* const name = look_up(state_, address).name;
  return name != nullptr ? name : place_of(address);
}

std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;  // A C function named "f" is not a float.
  const std::unique_ptr<char, decltype(&std::free)> text(
      __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : name;
}

}  // namespace tessera::os
