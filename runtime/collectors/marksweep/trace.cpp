#include "runtime/collectors/marksweep/trace.hpp"

#include "runtime/collectors/marksweep/contents.hpp"

namespace tessera::runtime::marksweep {
namespace {

// A task is an address, under a count of the words to scan there. With no count, it is an object
// that has to be looked up.
constexpr unsigned count_shift = 48;
constexpr Word task_address_mask = (Word{1} << count_shift) - 1;
/// Workers share a long array in such pieces, and look up from their work between them.
constexpr std::size_t piece_bytes = 2 * kib;

constexpr Word task_for(Word begin, std::size_t bytes) {
  return begin | bytes / word_bytes << count_shift;
}

void push_pieces(TaskStack& stack, os::Range range) {
  for (std::size_t at = 0; at < range.bytes; at += piece_bytes)
    stack.push(task_for(range.begin + at, std::min(piece_bytes, range.bytes - at)));
}

}  // namespace

/// One worker's part. A racy load of a word is harmless, since any later write is found by the
/// kernel. So is one of a Page, since a cycle looks only at old objects, whose spans do not change.
template <Aim aim, bool shared>
class Trace::Scanner {
 public:
  Scanner(Trace& trace, TaskStack& stack)
      : trace_(trace), stack_(stack), layout_(trace.space_.layout()) {}

  [[gnu::always_inline]] void follow(Word value, bool is_root = false) {
    const Word offset = value - layout_.base;
    if (offset >= layout_.bytes) return;
    const Page page = layout_.page(offset / os::page_bytes);
    const Shape& shape = shape_of(page.size);
    const Word within = offset - Word{page.span} * os::page_bytes;
    const std::size_t slot = shape.slot_at(within);
    Bits& bits = layout_.bits_of(page.span)[slot / 64];
    const std::uint64_t bit = std::uint64_t{1} << slot % 64;
    const std::uint64_t marks = racy_load(bits.*mark_of(aim));
    if ((marks & bit) != 0) return;
    if ((racy_load(bits.*candidates_of(aim)) & bit) == 0) [[unlikely]] {
      if (aim != Aim::young && page.span == 0) suspect(trace_, offset);
      return;
    }
    const Word displacement = within - slot * shape.bytes;
    if (displacement != 0 && !is_root && !trace_.space_.is_valid(displacement)) return;
    if constexpr (shared) {
      // Relaxed: the bit only decides who scans the object.
      if ((__atomic_fetch_or(&(bits.*mark_of(aim)), bit, __ATOMIC_RELAXED) & bit) != 0) return;
    } else {
      bits.*mark_of(aim) = marks | bit;
    }
    const bool is_large = page.size == SizeClass::large;
    const std::size_t bytes =
        is_large ? layout_.spans[page.span].pages * os::page_bytes : shape.bytes;
    if (page.scan == Scan::none) {
      marked.atomic += bytes;
      return;
    }
    marked.scanned += bytes;
    stack_.push(task_for(value - displacement, page.scan == Scan::words && !is_large ? bytes : 0));
  }

  template <class GoOnNow>
  [[gnu::always_inline]] void drain(GoOnNow go_on) {
    stack_.drain(
        [](Word task) __attribute__((always_inline)) {
          __builtin_prefetch(reinterpret_cast<void*>(task & task_address_mask));
        },
        [&](Word task) __attribute__((always_inline)) {
          if (task <= task_address_mask) [[unlikely]] {
            return marked += scan_object(trace_, stack_, task);
          }
          scan({task & task_address_mask, (task >> count_shift) * word_bytes});
        },
        go_on);
  }

  Amount marked;

 private:
  /// Downward, so that the first field is followed first, as it was most likely allocated.
  [[gnu::always_inline]] void scan(os::Range range) {
    for (Word at = range.begin + range.bytes; at != range.begin;)
      follow(host_word(at -= word_bytes));
  }

  static void suspect(Trace& trace, Word offset) {
    const auto page = static_cast<PageNumber>(offset / os::page_bytes);
    trace.suspects_[page % trace.suspects_.size()].store(page, std::memory_order_relaxed);
  }

  /// With a scanner of its own, so that the usual one can stay in registers.
  [[gnu::noinline]] static Amount scan_object(Trace& trace, TaskStack& stack, Word address) {
    Scanner scanner(trace, stack);
    const Object object = scanner.layout_.find(address);
    const Kind& kind = trace.space_.kind_of(object);
    for_each_part(
        object, kind,
        [&](os::Range range) {
          range.bytes > piece_bytes ? push_pieces(stack, range) : scanner.scan(range);
        },
        [&](Word word) {
          kind.calls_host.store(true, std::memory_order_relaxed);
          std::unique_lock lock(trace.mutex_, std::defer_lock);
          if (shared) lock.lock();
          trace.calls_.push_back({address, word});
        });
    return scanner.marked;
  }

  Trace& trace_;
  TaskStack& stack_;
  const Layout layout_;
};

template <bool shared, class Use>
void Trace::with_scanner(TaskStack& stack, Use&& use) {
  const Amount marked = aim_ == Aim::young  ? use(Scanner<Aim::young, shared>(*this, stack))
                        : aim_ == Aim::full ? use(Scanner<Aim::full, shared>(*this, stack))
                                            : use(Scanner<Aim::cycle, shared>(*this, stack));
  std::unique_lock lock(mutex_, std::defer_lock);
  if (shared) lock.lock();
  marked_ += marked;
}

void Trace::begin(Aim aim) {
  aim_ = aim;
  tasks_.reset();
  calls_.clear();
  marked_ = {};
  if (aim == Aim::young) return;
  for (std::atomic<PageNumber>& page : suspects_) page.store(0, std::memory_order_relaxed);
}

void Trace::shade(Word value) {
  with_scanner<false>(tasks_, [&](auto scanner) {
    scanner.follow(value);
    return scanner.marked;
  });
}

void Trace::shade_roots(std::span<const Word> values) {
  with_scanner<false>(tasks_, [&](auto scanner) {
    for (const Word value : values) scanner.follow(value, true);
    return scanner.marked;
  });
}

void Trace::add_contents(const Object& object) {
  if (object.page.scan != Scan::none) tasks_.push(object.begin);
}

std::size_t Trace::rescan(PageRun run) {
  const Layout& layout = space_.layout();
  std::size_t total = 0;
  const auto add = [&](Word begin, Word end) {
    push_pieces(tasks_, {begin, end - begin});
    total += end - begin;
  };
  layout.for_each_span_part(run, [&](Page page, PageRun part) {
    if (page.scan == Scan::none || space_.kinds[index(page.kind)].calls_host) return;
    const Bits* const bits = layout.bits_of(page.span);
    const Word span = layout.address_of(page.span);
    const Word low = layout.address_of(part.begin);
    const Word high = layout.address_of(part.end);
    // Any word of a large object will do, since a descriptor only ever leaves words out.
    if (page.size == SizeClass::large) return bits->*mark_of(aim_) != 0 ? add(low, high) : void();

    const Shape shape = shape_of(page.size);
    const std::size_t first = shape.slot_at(low - span);
    const std::size_t last =
        std::min<std::size_t>(shape.slot_at(high - 1 - span), shape.slots - 1U);
    for (std::size_t group = first / 64; group <= last / 64; ++group) {
      std::uint64_t slots = bits[group].*mark_of(aim_);
      if (group == first / 64) slots &= ~std::uint64_t{0} << first % 64;
      if (group == last / 64) slots &= ~std::uint64_t{0} >> (63 - last % 64);
      while (slots != 0) {
        const auto slot = static_cast<unsigned>(std::countr_zero(slots));
        const Word begin = span + (64 * group + slot) * shape.bytes;
        if (page.scan == Scan::words) {
          const auto count = static_cast<unsigned>(std::countr_one(slots >> slot));
          add(std::max(begin, low), std::min(begin + Word{count} * shape.bytes, high));
          slots &= slots + (std::uint64_t{1} << slot);
        } else {
          tasks_.push(begin);
          total += shape.bytes;
          slots &= slots - 1;
        }
      }
    }
  });
  return total;
}

void Trace::add_special_kinds() {
  calls_.clear();  // Their objects are marked, and so are about to be added again.
  const Field candidates = candidates_of(aim_);
  const Field mark = mark_of(aim_);
  for (std::size_t number = 0; number < most_kinds; ++number) {
    const Kind& kind = space_.kinds[number];
    const auto for_each = [&](const auto& select, const auto& visit) {
      space_.for_each_span(static_cast<KindIndex>(number), [&](PageNumber span) {
        space_.layout().for_each_object(span, select, visit);
      });
    };
    const auto unmarked = [&](const Bits& bits) { return bits.*candidates & ~(bits.*mark); };
    const auto add = [&](const Object& object) { add_contents(object); };
    if (kind.calls_host) for_each([&](const Bits& bits) { return bits.*mark; }, add);
    if (kind.is_uncollectable)
      for_each(unmarked, [&](const Object& object) { shade_root(object.begin); });
    if (kind.marks_from_dead) for_each(unmarked, add);
  }
}

bool Trace::drain(Markers markers, GoOn go_on) {
  // Most jobs are over before another thread could have woken, and alone needs no atomics.
  constexpr os::Duration worth_sharing = std::chrono::microseconds(200);
  constexpr std::size_t fewest_shared = 2;  // Tasks. A list has one at a time.
  if (tasks_.empty()) return true;
  std::optional<os::Instant> began;
  bool is_stopped = false;
  const auto goes_on_alone = [&] {
    if (!go_on()) return !(is_stopped = true);
    if (markers.count == 1 || tasks_.size() < fewest_shared) return true;
    if (!began) began = os::Clock::now();
    return os::Clock::now() - *began < worth_sharing;
  };
  with_scanner<false>(tasks_, [&](auto scanner) {
    scanner.drain(GoOn(goes_on_alone));
    return scanner.marked;
  });
  return tasks_.empty() || (!is_stopped && drain_together(markers, go_on));
}

bool Trace::drain_together(Markers markers, GoOn go_on) {
  constexpr std::size_t tasks_at_once = 64;
  std::atomic<bool> is_stopped{false};
  // Moves tasks to the worker, or back from it once the job has been stopped.
  const auto exchange = [&](WorkQueue& queue) {
    const std::scoped_lock lock(mutex_);
    if (is_stopped) {
      while (!queue.empty()) tasks_.push(queue.pop());
    } else {
      for (std::size_t i = 0; i < tasks_at_once && !tasks_.empty(); ++i) queue.push(tasks_.pop());
    }
    return !queue.empty();
  };
  markers.gang.trace(markers.count, [&](auto /*shared*/, WorkerId /*worker*/, WorkQueue& queue) {
    const auto goes_on = [&, share = queue.sharing()] {
      if (!is_stopped && !go_on()) is_stopped = true;
      return !is_stopped && share();
    };
    with_scanner<true>(queue, [&](auto scanner) {
      do {
        while (exchange(queue)) scanner.drain(GoOn(goes_on));
      } while (markers.gang.find_work(queue));
      return scanner.marked;
    });
  });
  return tasks_.empty();
}

bool Trace::finish(Markers markers, GoOn go_on, Procedure procedure) {
  while (drain(markers, go_on)) {
    if (calls_.empty()) return true;
    for (const Call call : calls_) procedure(call.object, call.descriptor);
    calls_.clear();
  }
  return false;
}

os::Vector<PageNumber> Trace::suspects() const {
  os::Vector<PageNumber> pages;
  for (const PageNumber page : suspects_) {
    if (page != 0) pages.push_back(page);
  }
  return pages;
}

}  // namespace tessera::runtime::marksweep
