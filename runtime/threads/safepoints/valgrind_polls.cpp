// The two forms have the same length, the same base register and the same last four bytes:
//
//     [REX] F7 ModRM [SIB] 00 00 00 04    distance    testl $distance, poll_distance(%base)
//     [REX] 83 ModRM [SIB] 18 00 0F 85    distance    cmpl $0, flags(%base); jne slow_path
#include "runtime/threads/safepoints/valgrind_polls.hpp"

#include <link.h>
#include <sys/mman.h>

#include <array>
#include <bit>
#include <cstring>
#include <span>
#include <utility>

#include "os/error.hpp"
#include "os/valgrind.hpp"
#include "tessera/barriers/thread_block.hpp"

namespace tessera::runtime {
namespace {

using Bytes = std::array<std::uint8_t, 4>;

constexpr auto displacement = std::bit_cast<Bytes>(std::uint32_t{barriers::poll_distance});
constexpr Bytes flag_test{offsetof(barriers::ThreadBlock, flags), 0, 0x0F, 0x85};

/// Rewrites the instruction whose displacement is at `at`, if it is a poll that leads into `code`.
void rewrite_poll(os::Range code, std::uint8_t* at) {
  std::uint8_t* const opcode = at - (at[-2] == 0x84 && at[-1] == 0x24 ? 3 : 2);
  std::int32_t distance = 0;
  std::memcpy(&distance, at + sizeof displacement, sizeof distance);
  const auto slow_path = reinterpret_cast<std::uintptr_t>(at + 2 * sizeof distance + distance);
  if (opcode[0] != 0xF7 || (opcode[1] & 0xF8) != 0x80 || !code.contains(slow_path)) return;

  const std::size_t lead = code.begin % os::page_bytes;
  void* const pages = reinterpret_cast<void*>(code.begin - lead);
  if (::mprotect(pages, lead + code.bytes, PROT_READ | PROT_WRITE | PROT_EXEC) != 0) return;
  // In one store, so that no thread finds half of each form.
  std::array<std::uint8_t, 8> rewritten{};
  std::memcpy(rewritten.data(), opcode, rewritten.size());
  rewritten[0] = 0x83;
  rewritten[1] = static_cast<std::uint8_t>(0x78 | (opcode[1] & 7));
  std::memcpy(rewritten.data() + (at - opcode), flag_test.data(), flag_test.size());
  const auto word = std::bit_cast<std::uint64_t>(rewritten);
  std::memcpy(opcode, &word, sizeof word);
  ::mprotect(pages, lead + code.bytes, PROT_READ | PROT_EXEC);
  os::discard_translations({reinterpret_cast<std::uintptr_t>(opcode), rewritten.size()});
}

void rewrite_polls_in(os::Range code) {
  constexpr std::size_t most_before = 3;
  constexpr std::size_t most_after = 6;
  if (code.bytes < most_before + most_after) return;
  auto* const end = static_cast<std::uint8_t*>(code.data()) + code.bytes - most_after;
  // The displacement's last byte is the only one that is not zero.
  for (auto* last = static_cast<std::uint8_t*>(code.data()) + most_before + 3; last < end; ++last) {
    last = static_cast<std::uint8_t*>(
        std::memchr(last, displacement.back(), static_cast<std::size_t>(end - last)));
    if (last == nullptr) return;
    if (std::memcmp(last - 3, displacement.data(), displacement.size()) == 0)
      rewrite_poll(code, last - 3);
  }
}

}  // namespace

void rewrite_polls_for_valgrind() noexcept {
  if (!os::is_under_valgrind()) return;
  const os::SavedErrno saved;
  // The loader's lock is held throughout, and guards this.
  static constinit unsigned long long modules_seen = 0;
  const auto visit = [](dl_phdr_info* module, std::size_t /*size*/, void* is_first) {
    if (std::exchange(*static_cast<bool*>(is_first), false) &&
        std::exchange(modules_seen, module->dlpi_adds) == module->dlpi_adds) {
      return 1;
    }
    for (const Elf64_Phdr& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X))
        rewrite_polls_in({module->dlpi_addr + segment.p_vaddr, segment.p_filesz});
    }
    return 0;
  };
  bool is_first = true;
  ::dl_iterate_phdr(visit, &is_first);
}

}  // namespace tessera::runtime
