#include "runtime/threads/roots/ambiguous_roots.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

#include "os/scanned_memory.hpp"
#include "os/scanned_ranges.hpp"
#include "os/valgrind.hpp"
#include "runtime/threads/roots/heap_words.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the sanitizer's
extern "C" [[gnu::weak]] void* __asan_addr_is_in_fake_stack(void* stack, void* address,
                                                            void** begin, void** end);

namespace tessera::runtime {
namespace {

/// Sorts `words` by the bits of `mask`, which are next to each other, a digit at a time.
void sort_by_bits(os::Vector<AmbiguousRoot>& words, Word mask) {
  constexpr unsigned digit_bits = 11;  // So that the counts stay in the first-level cache.
  os::Vector<AmbiguousRoot> sorted(words.size());
  os::Vector<std::uint32_t> starts;
  for (int shift = std::countr_zero(mask); shift < 64 - std::countl_zero(mask);
       shift += digit_bits) {
    const auto digit = [&](AmbiguousRoot root) {
      return (root.word().raw() & mask) >> shift & ((1U << digit_bits) - 1);
    };
    starts.assign(1U << digit_bits, 0);
    for (const AmbiguousRoot word : words) ++starts[digit(word)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0U);
    for (const AmbiguousRoot word : words) sorted[starts[digit(word)]++] = word;
    words.swap(sorted);
  }
}

class Reader {
 public:
  explicit Reader(const Geometry& geometry) : geometry_(geometry) {}

  void read(ThreadStack& stack, const DeepStacks& deep) {
    if (!stack.begin_reading()) return;
    const std::span<const Word> saved = stack.saved();
    const os::Range registers{reinterpret_cast<Word>(saved.data()), saved.size_bytes()};
    read(registers);
    read(stack.alternate_frames());
    deep.read(
        stack, [&](Address word) { add(word); }, [&](os::Range frames) { read(frames); });
    if (stack.fake_stack() != nullptr) {
      for (const os::Range part : {registers, stack.frames(), stack.alternate_frames()})
        read_fake_frames(part, stack.fake_stack());
    }
    stack.end_reading();
  }

  void read(os::Range range) {
    for_each_heap_word(
        range,
        geometry_, [&](Word /*at*/, Address word) __attribute__((always_inline)) { add(word); });
  }

  os::Vector<AmbiguousRoot> take_sorted() {
    os::declare_initialised({reinterpret_cast<Word>(words_.data()), words_.size() * word_bytes});
    constexpr std::size_t few = 512;  // Comparing them is faster than counting digits.
    if (words_.size() < few) {
      std::ranges::sort(words_, {}, [&](AmbiguousRoot root) {
        return std::pair(geometry_.offset(root.word()), root.word());
      });
    } else {
      sort_by_bits(words_, geometry_.offset_mask);
    }
    words_.erase(std::unique(words_.begin(), words_.end()), words_.end());
    return std::move(words_);
  }

  std::optional<numa::Node> node;  ///< Of the thread whose words are being read.

 private:
  /// Frames repeat their callers' arguments, so the latest words are remembered and skipped.
  [[gnu::always_inline]] void add(Address word) {
    Address& latest = latest_[word.raw() / word_bytes % latest_.size()];
    if (std::exchange(latest, word) != word) words_.emplace_back(word, node);
  }

  /// AddressSanitizer keeps a frame's variables elsewhere, and a pointer to them in the frame.
  void read_fake_frames(os::Range range, void* fake_stack) {
    for_each_host_word(range, [&](Word /*at*/, Word word) {
      void* begin = nullptr;
      void* end = nullptr;
      if (__asan_addr_is_in_fake_stack(fake_stack, reinterpret_cast<void*>(word), &begin, &end) !=
          nullptr) {
        const auto first = reinterpret_cast<Word>(begin);
        read(os::Range{first, reinterpret_cast<Word>(end) - first});
      }
    });
  }

  const Geometry geometry_;
  os::Vector<AmbiguousRoot> words_;
  std::array<Address, 64> latest_{};
};

}  // namespace

os::Vector<AmbiguousRoot> read_ambiguous_roots(std::span<MutatorThread* const> threads,
                                               ScannedMemory memory, const Geometry& geometry,
                                               const numa::Topology& topology,
                                               const DeepStacks& deep) {
  const os::UncheckedReads unchecked;
  Reader reader(geometry);
  for (std::size_t at = 0; at < threads.size(); ++at) {
    // A thread's record, its saved words and its frames are on three pages, each found from the
    // last. Of a thousand threads, none is in the processor's table of pages.
    constexpr std::size_t lead = 2;
    if (at + 3 * lead < threads.size()) {
      __builtin_prefetch(&threads[at + 3 * lead]->stack);
      __builtin_prefetch(&threads[at + 3 * lead]->scopes);
      __builtin_prefetch(threads[at + 2 * lead]->stack.get());
      threads[at + lead]->stack->prefetch();
    }
    const MutatorThread* const thread = threads[at];
    reader.node = topology.node_of(thread->cpu);
    if (thread->scopes != 0) reader.read(*thread->stack, deep);
    // Were its constructor abandoned, the collector would go on reading it.
    if (thread->unfinished != 0)
      reader.read({reinterpret_cast<Word>(&thread->unfinished), word_bytes});
    if (thread->is_preempted) reader.read(thread->possible_locals());
  }
  if (memory == ScannedMemory::left_out) return reader.take_sorted();
  reader.node.reset();
  const auto read = [&](os::Range range) { reader.read(range); };
  os::ScannedRange::for_each(read);
  os::ScannedMemory::for_each_range(read);
  return reader.take_sorted();
}

}  // namespace tessera::runtime
