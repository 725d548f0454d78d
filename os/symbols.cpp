#include "os/symbols.hpp"

#include <backtrace.h>
#include <cxxabi.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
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

std::filesystem::path path_of(const char* module) {
  std::error_code unreadable;
  return *module != '\0' ? module : std::filesystem::read_symlink(own_program, unreadable);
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
  return path_of(search.module).filename().string() + '+' + hexadecimal(search.address);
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

std::vector<SourceFrame> Symbols::frames_at(std::uintptr_t address) const {
  // Nothing may be thrown through libbacktrace, whose strings last as long as its state.
  struct Found : Lookup {
    struct Frame {
      const char* function;
      const char* file;
      int line;
    };
    std::array<Frame, 64> frames{};
    std::size_t count = 0;
  } found;
  const auto note = [](void* lookup, std::uintptr_t /*address*/, const char* file, int line,
                       const char* function) {
    auto& all = static_cast<Found&>(*static_cast<Lookup*>(lookup));
    all.count = std::min(all.count + 1, all.frames.size());
    all.frames[all.count - 1] = {function, file, line};
    return 0;
  };
  if (state_ != nullptr)
    ::backtrace_pcinfo(state_, address, note, note_error, static_cast<Lookup*>(&found));

  std::vector<SourceFrame> frames;
  for (const auto& [function, file, line] :
       std::span(found.frames).first(std::max<std::size_t>(found.count, 1))) {
    frames.push_back({function != nullptr ? function : "[inlined]", file != nullptr ? file : "",
                      static_cast<std::uint64_t>(line)});
  }
  // A symbol says more than the debugging information's name, which may lack its scopes.
  const bool is_described = found.count != 0 && found.frames[found.count - 1].function != nullptr;
  if (!is_described || look_up(state_, address).name != nullptr)
    frames.back().symbol = name_of(address);
  return frames;
}

std::vector<CodeSegment> code_segments() {
  struct Listing {
    std::vector<CodeSegment> segments;
    bool lacked_memory = false;
  } listing;
  // Nothing may be thrown through the loader.
  const auto list = [](dl_phdr_info* info, std::size_t /*size*/, void* argument) {
    auto& [segments, lacked_memory] = *static_cast<Listing*>(argument);
    try {
      for (const Elf64_Phdr& each : std::span(info->dlpi_phdr, info->dlpi_phnum)) {
        if (each.p_type != PT_LOAD || (each.p_flags & PF_X) == 0) continue;
        const std::uintptr_t begin = info->dlpi_addr + each.p_vaddr;
        segments.push_back({path_of(info->dlpi_name), begin, begin + each.p_memsz, each.p_offset});
      }
    } catch (const std::bad_alloc&) {
      lacked_memory = true;
    }
    return lacked_memory ? 1 : 0;
  };
  if (::dl_iterate_phdr(list, &listing) != 0) throw std::bad_alloc();
  return std::move(listing.segments);
}

std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;  // A C function named "f" is not a float.
  const std::unique_ptr<char, decltype(&std::free)> text(
      __cxxabiv1::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), &std::free);
  return text ? text.get() : name;
}

}  // namespace tessera::os
