#include "tessera/fiber.hpp"

#include <optional>
#include <stdexcept>

#include "os/scanned_ranges.hpp"
#include "os/stacks.hpp"

namespace tessera::inline v1 {

struct FiberStack::Ranges : os::Metadata {
  std::optional<os::ScannedRange> stack;
  std::optional<os::ScannedRange> context;
  std::optional<os::ScannedRange> link;
};

FiberStack::FiberStack(const void* stack, std::size_t bytes) {
  const auto begin = reinterpret_cast<std::uintptr_t>(stack);
  if (stack == nullptr || bytes == 0 || begin + bytes < begin)
    throw std::invalid_argument("tessera: a fiber's stack is null or empty");
  const os::Range readable = os::past_guard_pages({begin, bytes});
  if (readable.bytes == 0)
    throw std::invalid_argument("tessera: a fiber's stack cannot be read; give its lowest address");
  const os::MayFail may_fail;
  ranges_ = std::make_unique<Ranges>();
  ranges_->stack.emplace(readable);
}

FiberStack::FiberStack(const ucontext_t& context)
    : FiberStack(context.uc_stack.ss_sp, context.uc_stack.ss_size) {
  const auto registers = [](const ucontext_t& each) {
    return os::Range{reinterpret_cast<std::uintptr_t>(each.uc_mcontext.gregs),
                     sizeof each.uc_mcontext.gregs};
  };
  const os::MayFail may_fail;
  ranges_->context.emplace(registers(context));
  if (context.uc_link != nullptr) ranges_->link.emplace(registers(*context.uc_link));
}

FiberStack::FiberStack(FiberStack&& other) noexcept = default;
FiberStack& FiberStack::operator=(FiberStack&& other) noexcept = default;
FiberStack::~FiberStack() = default;

}  // namespace tessera::inline v1
