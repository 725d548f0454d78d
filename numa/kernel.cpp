// The calls are made directly because libnuma's wrappers print their errors.
#include "numa/kernel.hpp"

#include <linux/mempolicy.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "numa/node_mask.hpp"
#include "os/system_call.hpp"
#include "os/thread.hpp"

namespace tessera::numa {
namespace {

constexpr long sys_set_mempolicy_home_node = 450;  // Linux 5.17.
constexpr std::size_t pages_per_call = 512;

/// Calls `call(first, pages)` with the addresses of a few hundred pages at a time.
template <class Call>
void in_batches(os::Range range, Call call) {
  std::array<void*, pages_per_call> pages{};
  const std::size_t total = range.bytes / os::page_bytes;
  for (std::size_t first = 0; first < total; first += pages.size()) {
    const std::size_t count = std::min(pages.size(), total - first);
    for (std::size_t i = 0; i < count; ++i)
      pages[i] = range.part((first + i) * os::page_bytes, os::page_bytes).data();
    call(first, std::span(pages).first(count));
  }
}

}  // namespace

const Kernel& Kernel::real() {
  struct Linux final : Kernel {};
  static constinit const Linux kernel;
  return kernel;
}

unsigned Kernel::current_cpu() const noexcept {
  return static_cast<unsigned>(std::max(0, ::sched_getcpu()));
}

os::Vector<unsigned> Kernel::allowed_cpus() const {
  const os::CpuSet set = os::CpuSet::of_this_thread();
  os::Vector<unsigned> cpus;
  for (unsigned cpu = 0; cpu < os::CpuSet::limit; ++cpu) {
    if (set.has(cpu)) cpus.push_back(cpu);
  }
  return cpus;
}

void Kernel::run_on(std::span<const unsigned> cpus) const noexcept {
  [[maybe_unused]] const bool all_granted = os::CpuSet::of(cpus).confine_this_thread();
}

void Kernel::prefer(os::Range range, int node, std::span<const int> fence) const noexcept {
  NodeMask mask;
  mask.add(node);
  for (const int other : fence) mask.add(other);
  os::system_call(SYS_mbind, range.data(), range.bytes, fence.empty() ? MPOL_PREFERRED : MPOL_BIND,
                  mask.data(), NodeMask::length, 0);
  // Without this, a binding starts from the node of the CPU that commits the memory.
  if (!fence.empty())
    ::syscall(sys_set_mempolicy_home_node, range.begin, range.bytes, static_cast<long>(node), 0L);
}

void Kernel::forget_preference(os::Range range) const noexcept {
  os::system_call(SYS_mbind, range.data(), range.bytes, MPOL_DEFAULT, nullptr, 0, 0);
}

std::optional<int> Kernel::node_of(const void* page) const noexcept {
  int node = 0;
  if (os::system_call(SYS_get_mempolicy, &node, nullptr, 0, page, MPOL_F_NODE | MPOL_F_ADDR) != 0)
    return std::nullopt;
  return node;
}

void Kernel::locate(os::Range range, std::span<int> nodes) const noexcept {
  std::ranges::fill(nodes, -1);
  in_batches(range, [&](std::size_t first, std::span<void*> pages) {
    os::system_call(SYS_move_pages, 0, pages.size(), pages.data(), nullptr, &nodes[first], 0);
  });
}

void Kernel::move(os::Range range, int node) const noexcept {
  std::array<int, pages_per_call> targets{};
  std::array<int, pages_per_call> results{};
  targets.fill(node);
  in_batches(range, [&](std::size_t /*first*/, std::span<void*> pages) {
    os::system_call(SYS_move_pages, 0, pages.size(), pages.data(), targets.data(), results.data(),
                    MPOL_MF_MOVE);
  });
}

}  // namespace tessera::numa
