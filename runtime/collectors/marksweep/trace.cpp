#include "runtime/collectors/marksweep/trace.hpp"

#include "runtime/collectors/marksweep/contents.hpp"

namespace tessera::runtime::marksweep {
namespace {

// A task is an address, under a count of the words to scan there. With no count, it is an object
// that has to be looked up, or with the next bit set, a page whose marked objects are to be
// scanned.
constexpr Word whole_page = 1;
constexpr unsigned count_shift = 48;
constexpr Word task_address_mask = (Word{1} << count_shift) - 1;
/// Workers share a long array in such pieces, and look up from their work between them.
constexpr std::size_t piece_bytes = os::page_bytes;

/// A longer range is sifted for words that point into the heap before any is followed.
constexpr std::size_t few_words = 16;

constexpr Word task_for(Word begin, std::size_t bytes) {
  return begin | bytes / word_bytes << count_shift;
}

void push_pieces(TaskStack& stack, os::Range range) {
  for (std::size_t at = 0; at < range.bytes; at += piece_bytes)
    stack.push(task_for(range.begin + at, std::min(piece_bytes, range.bytes - at)));
}

/// Calls `visit(group, slots)` for the slots with that `mark` that overlap the page at `address`.
template <class Visit>
void for_each_marked_group(const Layout& layout, Page page, Word address, Field mark,
                           Visit&& visit) {
  const Shape shape = shape_of(page.size);
  const Word offset = address - layout.address_of(page.span);
  const std::size_t first = shape.slot_at(offset);
  const std::size_t last =
      std::min<std::size_t>(shape.slot_at(offset + os::page_bytes - 1), shape.slots - 1U);
  for (std::size_t group = first / 64; group <= last / 64; ++group) {
    std::uint64_t slots = racy_load(layout.bits_of(page.span)[group].*mark);
    if (group == first / 64) slots &= ~std::uint64_t{0} << first % 64;
    if (group == last / 64) slots &= ~std::uint64_t{0} >> (63 - last % 64);
    visit(group, slots);
  }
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

  void follow_roots(std::span<const Word> values) {
    for (const Word value : values) {
      if (aim != Aim::young || !layout_.contains(value) ||
          layout_.page((value - layout_.base) / os::page_bytes).may_be_young)
        follow(value, true);
    }
  }

  template <class GoOnNow>
  [[gnu::always_inline]] void drain(GoOnNow go_on) {
    stack_.drain(
        [](Word task) __attribute__((always_inline)) {
          __builtin_prefetch(reinterpret_cast<void*>(task & task_address_mask));
        },
        [&](Word task) __attribute__((always_inline)) {
          const std::size_t words = task >> count_shift;
          if (words - 1 >= few_words) return marked += run_long_task(trace_, stack_, task);
          scan({task & task_address_mask, words * word_bytes});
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

  /// Appends those words that point into the heap. Which they are follows no pattern, so this does
  /// not branch on it.
  [[gnu::always_inline]] Word* sift(Word begin, Word end, Word* hits) const {
    for (Word at = begin; at != end; at += word_bytes) {
      const Word value = *hits = host_word(at);
      hits += value - layout_.base < layout_.bytes ? 1 : 0;
    }
    return hits;
  }

  /// Most of what old objects point at is old, and its bits are seldom in the cache.
  Word* keep_young(Word* hits, const Word* end) const {
    for (const Word value : std::span<const Word>(hits, end)) {
      *hits = value;
      hits += layout_.page((value - layout_.base) / os::page_bytes).may_be_young ? 1 : 0;
    }
    return hits;
  }

  /// Sifts the marked objects' parts of a page. Those that have descriptors become tasks.
  Word* sift_page(Word address, Word* hits) {
    const Word end = address + os::page_bytes;
    const Page page = layout_.page((address - layout_.base) / os::page_bytes);
    // Any word of a large object will do, since a descriptor only ever leaves words out.
    if (page.size == SizeClass::large) return sift(address, end, hits);
    const Word bytes = shape_of(page.size).bytes;
    for_each_marked_group(
        layout_, page, address, mark_of(aim), [&](std::size_t group, std::uint64_t slots) {
          const Word first = layout_.address_of(page.span) + 64 * group * bytes;
          if (page.scan == Scan::words && slots == ~std::uint64_t{0}) {
            hits = sift(std::max(first, address), std::min(first + 64 * bytes, end), hits);
            return;
          }
          for (; slots != 0; slots &= slots - 1) {
            const Word object = first + bytes * static_cast<unsigned>(std::countr_zero(slots));
            if (page.scan == Scan::words) {
              hits = sift(std::max(object, address), std::min(object + bytes, end), hits);
            } else {
              stack_.push(object);
            }
          }
        });
    return hits;
  }

  void scan_object(Word address) {
    const Object object = layout_.find(address);
    const Kind& kind = trace_.space_.kind_of(object);
    for_each_part(
        object, kind,
        [&](os::Range range) {
          range.bytes > few_words* word_bytes ? push_pieces(stack_, range) : scan(range);
        },
        [&](Word word) {
          kind.calls_host.store(true, std::memory_order_relaxed);
          std::unique_lock lock(trace_.mutex_, std::defer_lock);
          if (shared) lock.lock();
          trace_.calls_.push_back({address, word});
        });
  }

  /// With a scanner of its own, so that the usual one can stay in registers.
  [[gnu::noinline]] static Amount run_long_task(Trace& trace, TaskStack& stack, Word task) {
    Scanner scanner(trace, stack);
    const Word address = task & task_address_mask;
    Word end = address + (task >> count_shift) * word_bytes;
    std::array<Word, os::page_bytes / word_bytes + 1> hits;
    Word* next = hits.data();
    if (end - address > os::page_bytes) {
      stack.push(task_for(address + os::page_bytes, end - address - os::page_bytes));
      end = address + os::page_bytes;
    }
    if (end != address) {
      next = scanner.sift(address, end, next);
    } else if ((task & whole_page) != 0) {
      next = scanner.sift_page(address - whole_page, next);
    } else {
      scanner.scan_object(address);
    }
    if constexpr (aim == Aim::young) next = scanner.keep_young(hits.data(), next);
    while (next != hits.data()) scanner.follow(*--next);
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
    scanner.follow_roots(values);
    return scanner.marked;
  });
}

void Trace::add_contents(const Object& object) {
  if (object.page.scan != Scan::none) tasks_.push(object.begin);
}

std::size_t Trace::rescan(PageRun run) {
  const Layout& layout = space_.layout();
  std::size_t total = 0;
  layout.for_each_span_part(run, [&](Page page, PageRun part) {
    if (page.scan == Scan::none || space_.kinds[index(page.kind)].calls_host) return;
    const std::size_t bytes =
        page.size == SizeClass::large ? os::page_bytes : shape_of(page.size).bytes;
    for (std::size_t number = part.begin; number < part.end; ++number) {
      std::size_t objects = 0;
      for_each_marked_group(layout, page, layout.address_of(number), mark_of(aim_),
                            [&](std::size_t /*group*/, std::uint64_t slots) {
                              objects += static_cast<unsigned>(std::popcount(slots));
                            });
      if (objects != 0) tasks_.push(layout.address_of(number) | whole_page);
      total += std::min(objects * bytes, os::page_bytes);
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
    if (!kind.marks_from_dead) continue;
    for_each(unmarked, add);
    if (aim_ != Aim::cycle) continue;
    // The young dead may be swept in one sweep with the old, or before a task for them could run.
    for_each([](const Bits& bits) { return bits.allocated & ~bits.old; },
             [&](const Object& object) {
               for (Word at = 0; at < object.bytes; at += word_bytes)
                 shade(host_word(object.begin + at));
             });
  }
}

bool Trace::drain(Markers markers, GoOn go_on) {
  // Waking another thread, and the atomics that sharing needs, only slow a shorter job down.
  constexpr os::Duration worth_sharing = std::chrono::milliseconds(1);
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
