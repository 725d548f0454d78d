#include "tools/stress/weak/mailbox.hpp"

#include <fmt/core.h>
#include <tessera/cleanup.hpp>
#include <thread>

#include "tools/stress/objects.hpp"

namespace tessera::stress::weak {
namespace {

// Patience is counted in naps, so that time for which the process is stopped does not use it up.
constexpr std::chrono::microseconds nap{200};
/// A finalizer that allocates in a full heap waits for several collections.
constexpr std::int64_t naps_for_queue = std::chrono::minutes(2) / nap;
/// The heap's thread may outlast the heap, but then has only notices to post.
constexpr std::int64_t naps_after_heap = std::chrono::seconds(5) / nap;

}  // namespace

void Mailbox::post(std::uint64_t number, std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  if (!is_closed_) notices_.push_back({number, id});
  --owed_;
}

void Mailbox::post(Mutator& mutator, std::uint64_t number, std::uint64_t id, Ref<Any> resurrected) {
  const std::scoped_lock lock(mutex_);
  if (is_closed_) return;
  notices_.push_back({number, id, resurrected ? Root<Any>(mutator, resurrected) : Root<Any>()});
}

std::vector<Notice> Mailbox::take() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(notices_, {});
}

void Mailbox::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  notices_.clear();
}

void Mailbox::audit_after_heap() const {
  for (std::int64_t naps = 0; owed_ > 0 && naps < naps_after_heap; ++naps)
    std::this_thread::sleep_for(nap);
  const std::int64_t owed = owed_;
  if (owed == 0) return;
  throw Mismatch(fmt::format("by the end of the heap, phantoms and destructors ran {} times too {}",
                             std::abs(owed), owed > 0 ? "few" : "many"));
}

void drain_cleanups(Mutator& mutator, const Heap& heap) {
  for (std::int64_t naps = 0; heap.statistics().pending_cleanups != 0; ++naps) {
    if (naps == naps_for_queue) throw Mismatch("cleanups that are due do not run");
    if (run_cleanups(mutator) == 0) mutator.blocking([] { std::this_thread::sleep_for(nap); });
  }
}

}  // namespace tessera::stress::weak
