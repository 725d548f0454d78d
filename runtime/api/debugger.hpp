// What tools/gdb/heap.py starts from. It takes these records for arrays of words, since the library
// seldom has debugging information. Beyond them it knows the layouts of Header, AddressSet,
// WeakEntry, Move and Forwarding, and tests/tools/gdb fails if those change without it.
#pragma once

#include <array>
#include <string_view>

#include "os/process.hpp"
#include "runtime/memory/address.hpp"

namespace tessera::runtime {

class Runtime;

struct DebuggerRecord {
  DebuggerRecord* next = nullptr;
  const Runtime* runtime = nullptr;
  std::size_t max_bytes = 0;
  const std::string_view* collector = nullptr;
  Word base = 0;
  Word offset_mask = 0;
  Word region_shift = 0;
  const Colours* colours = nullptr;
  // By generation. The last two are the Relocator's, if there is one.
  std::array<const void*, 2> off_colour{};
  std::array<const bool*, 2> has_stale{};
  std::array<const void*, 2> moves_by_region{};

  std::string_view collector_name;
};

void show_to_debugger(const os::ProcessLock& lock, Runtime& runtime) noexcept;
void hide_from_debugger(const os::ProcessLock& lock, Runtime& runtime) noexcept;

}  // namespace tessera::runtime
