#include "runtime/objects/unloading.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <span>
#include <string>
#include <utility>

#include "os/fatal.hpp"
#include "tessera/detail/dynamic_abi.hpp"

namespace tessera::runtime {

constinit TypeTotals type_totals;

namespace {

/// Types looked at under the lock at one time, which takes some tens of microseconds.
constexpr std::size_t batch_types = 64;

/// The released types, but for some that are bases. Each is looked at once for each horizon.
class ReleasedTypes {
 public:
  /// It is the next to be looked at.
  void add(const TypeDetails& type) {
    if (std::exchange(type.life.is_queued, true)) return;
    type.life.next = std::exchange(first_, &type);
    if (size_++ == 0) last_ = &type;
    ++unseen_;
  }

  /// For one that has been looked at.
  void put_back(const TypeDetails& type) {
    type.life.is_queued = true;
    (size_++ == 0 ? first_ : last_->life.next) = &type;
    last_ = &type;
  }

  /// Null if all have been looked at since the horizon moved.
  const TypeDetails* take(std::uint64_t horizon) {
    if (std::exchange(horizon_, horizon) != horizon) unseen_ = size_;
    if (unseen_ == 0) return nullptr;
    --unseen_;
    --size_;
    first_->life.is_queued = false;
    return std::exchange(first_, first_->life.next);
  }

 private:
  const TypeDetails* first_ = nullptr;
  const TypeDetails* last_ = nullptr;
  std::size_t size_ = 0;
  std::size_t unseen_ = 0;  ///< At the front.
  std::uint64_t horizon_ = 0;
};

constinit std::atomic<std::uint64_t> survey_clock{0};
// Under the process's lock.
constinit TypeSurveys* all_surveys = nullptr;
constinit ReleasedTypes released_types;

[[gnu::tls_model("initial-exec")]] constinit thread_local bool is_notifying = false;

std::uint64_t needed_at(const TypeDetails& type) { return std::atomic_ref(type.life.needed_at); }

void need_until(const TypeDetails& type, std::uint64_t time) {
  const std::atomic_ref stamp(type.life.needed_at);
  for (std::uint64_t seen = stamp; seen < time && !stamp.compare_exchange_weak(seen, time);) {
  }
}

void unload(const os::ProcessLock& lock, const TypeDetails& type) {
  if (type.base != TypeIndex{}) {
    // The base may have been given objects for as long as this type had some.
    const Type& base = type_of(Header(type.base));
    need_until(*base.details, needed_at(type));
    if (--base.details->life.derived == 0 && is_released(base)) released_types.add(*base.details);
  }
  remove_type(lock, Header(type.dynamic->key().header).type());
  ++type_totals.unloaded;
}

}  // namespace

void stamp_type(const Type& type) noexcept { need_until(*type.details, survey_clock); }

TypeSurveys::TypeSurveys() {
  os::watch_forks(nullptr);
  const os::ProcessLock lock;
  begin();
  end();
  next_ = std::exchange(all_surveys, this);
}

void TypeSurveys::begin() noexcept {
  begun_at_ = ++survey_clock;
  forget_growth();
}

void TypeSurveys::withdraw() noexcept {
  const os::ProcessLock lock;
  TypeSurveys** link = &all_surveys;
  while (*link != nullptr && *link != this) link = &(*link)->next_;
  if (*link == this) *link = next_;
}

bool TypeSurveys::has_cleared(const Type& type) const noexcept {
  if (!is_released(type)) return false;
  const os::ProcessLock lock;
  return type.details->life.derived == 0 && needed_at(*type.details) < cleared_before_;
}

std::uint64_t TypeSurveys::growth() const noexcept {
  const std::uint64_t before = defined_before_;
  return type_totals.defined - before;
}

void TypeSurveys::forget_growth() noexcept { defined_before_ = type_totals.defined.load(); }

std::size_t TypeSurveys::count(const os::ProcessLock& /*lock*/) noexcept {
  std::size_t count = 0;
  for (const TypeSurveys* each = all_surveys; each != nullptr; each = each->next_) ++count;
  return count;
}

std::uint64_t TypeSurveys::horizon(const os::ProcessLock& /*lock*/) noexcept {
  std::uint64_t least = std::numeric_limits<std::uint64_t>::max();
  for (const TypeSurveys* each = all_surveys; each != nullptr; each = each->next_)
    least = std::min(least, each->cleared_before_.load());
  return least;
}

void TypeSurveys::withdraw_all(const os::ProcessLock& /*lock*/) noexcept { all_surveys = nullptr; }

void release_type(const DynamicType& type, void (*on_unload)(void* data)) noexcept {
  Type& entry = type_table[static_cast<std::size_t>(Header(type.key().header).type())];
  {
    const os::ProcessLock lock;
    if (is_released(entry))
      os::fatal("the type " + std::string(entry.details->name) + " was released twice");
    entry.details->life.on_unload = on_unload;
    // Before the clock moves, so that any survey with a later start sees both.
    ++type_totals.released;
    __atomic_store_n(&entry.is_released, true, __ATOMIC_RELAXED);
    need_until(*entry.details, ++survey_clock);
    released_types.add(*entry.details);
    if (all_surveys != nullptr) return;
  }
  unload_types();
}

bool unload_some_types() noexcept {
  // What a notice releases is left to the loop around it, so that chains do not recurse.
  if (type_totals.waiting() == 0 || is_notifying) return false;
  struct Notice {
    void (*on_unload)(void* data);
    void* data;
  };
  std::array<Notice, batch_types> notices{};
  std::size_t due = 0;
  std::size_t seen = 0;
  {
    const os::ProcessLock lock;
    const std::uint64_t horizon = TypeSurveys::horizon(lock);
    for (; seen < batch_types; ++seen) {
      const TypeDetails* const type = released_types.take(horizon);
      if (type == nullptr) break;
      if (type->life.derived != 0) continue;  // The last of those to go brings it back.
      if (needed_at(*type) >= horizon) {
        released_types.put_back(*type);
        continue;
      }
      if (type->life.on_unload != nullptr)
        notices[due++] = {type->life.on_unload, type->dynamic->data()};
      unload(lock, *type);
    }
  }
  is_notifying = true;
  for (const Notice notice : std::span(notices).first(due)) {
    const auto in_host = os::InLibrary::lifted();
    notice.on_unload(notice.data);
  }
  is_notifying = false;
  return seen != 0;
}

}  // namespace tessera::runtime
