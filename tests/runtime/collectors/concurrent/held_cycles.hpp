// A heap whose cycles start only when a test asks, and stop at the step that it names.
#pragma once

#include <gtest/gtest.h>
#include <optional>
#include <string>

#include "runtime/api/runtime.hpp"
#include "runtime/collectors/concurrent/concurrent_collector.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {

using runtime::Generation;
using runtime::Offset;
using runtime::concurrent::Driver;
using runtime::concurrent::Step;

class HeldCycles {
 public:
  explicit HeldCycles(std::string_view options = "")
      : heap(test::without_slow_checks(Options::parse(
            options, Options::parse("collector=concurrent,heap=16M,region=64K,"
                                    "young=15M,uncommit-delay=1h,verify=on,stacks=precise")))),
        m(heap),
        space(runtime::Runtime::of(heap).space),
        collector(
            static_cast<runtime::ConcurrentCollector&>(*runtime::Runtime::of(heap).collector)) {}

  /// Starts a cycle of the generation, and returns when that is held at `step`.
  void start(Generation generation, Step step) { start(generation, generation, step); }
  /// The same, but holds the `held` half of it.
  void start(Generation generation, Generation held, Step step) {
    held_ = held;
    hold_at(step);
    ticket_ = driver().ask(
        generation == Generation::young ? Driver::Request::young : Driver::Request::major,
        "explicit");
    m.blocking([&] { breakpoint().await_held(); });
  }
  void go_to(Step step) {
    hold_at(step);
    m.blocking([&] { breakpoint().await_held(); });
  }
  void finish() {
    hold_at(std::nullopt);
    m.blocking([&] { driver().await(ticket_); });
  }

  /// Takes all but `spare` of the free frames out of the collector's reach.
  os::Vector<runtime::Frame> take_frames(std::size_t spare) {
    return space.frames.claim(space.frames.limit() - space.frames.used() - spare,
                              space.topology.current(), runtime::Colour::plain,
                              runtime::FramePool::Source::any);
  }
  void give_back(const os::Vector<runtime::Frame>& frames) {
    for (const runtime::Frame frame : frames) space.frames.release(frame, os::Clock::now());
  }

  /// What a slot holds, with no barrier.
  static barriers::Word word_in(const AtomicField<Node>& slot) {
    return __atomic_load_n(reinterpret_cast<const barriers::Word*>(&slot), __ATOMIC_RELAXED);
  }
  [[nodiscard]] bool is_stale(const AtomicField<Node>& slot) const {
    return (word_in(slot) & space.barrier_masks().bad) != 0;
  }
  template <class T>
  [[nodiscard]] Offset offset_of(Ref<T> object) const {
    return space.geometry.offset(runtime::Address(detail::Raw::word(object)));
  }
  [[nodiscard]] const runtime::Region& region_of(Offset offset) const {
    return space[space.geometry.region(offset)];
  }

  Heap heap;
  Mutator m;
  runtime::Space& space;
  runtime::ConcurrentCollector& collector;

 private:
  Driver& driver() { return collector.driver(); }
  runtime::Breakpoint<Step>& breakpoint() { return driver().breakpoints[index(held_)]; }
  void hold_at(std::optional<Step> step) {
    breakpoint().set(step);
    driver().wake();
  }

  Generation held_ = Generation::young;
  Driver::Ticket ticket_{};
};

/// Large, so it never moves, and a test decides when each of its slots is loaded.
using Table = Array<AtomicField<Node>>;
inline constexpr std::size_t table_size = 8192;
inline constexpr std::size_t kept_every = 4;
/// The index of a node that is kept, and is far from either end of a full region.
inline constexpr std::size_t middle = table_size / 2;

/// Nodes whose values are their indices, and which fill their regions.
inline Ref<Table> make_dense(Mutator& m) {
  const Local<Table> table(m, m.make_array<AtomicField<Node>>(table_size));
  for (std::size_t i = 0; i < table_size; ++i) {
    const Ref<Node> node = m.make<Node>(nullptr, i);
    table[i].store(node);
  }
  return table;
}

/// The same with most dropped, so the generation's next cycle moves the rest.
inline Ref<Table> make_sparse(Mutator& m, Generation generation) {
  const Local<Table> table(m, make_dense(m));
  if (generation == Generation::old) m.collect();
  for (std::size_t i = 0; i < table_size; ++i) {
    if (i % kept_every != 0) table[i].store(nullptr);
  }
  return table;
}

/// Gives each node that is kept a young one, which nothing else refers to.
inline void add_children(Mutator& m, Handle<Table> table, std::size_t value) {
  for (std::size_t i = 0; i < table_size; i += kept_every) {
    const Ref<Node> child = m.make<Node>(nullptr, i + value);
    table[i].load()->next = child;
  }
}

inline ::testing::AssertionResult is_whole(Ref<Table> table,
                                           std::optional<std::size_t> child_value = {}) {
  for (std::size_t i = 0; i < table_size; i += kept_every) {
    const Ref<Node> node = (*table)[i].load();
    if (node->value != i || (child_value && node->next->value != i + *child_value)) {
      return ::testing::AssertionFailure() << "node " << i << " is damaged";
    }
  }
  return ::testing::AssertionSuccess();
}

/// Declares a suite whose TEST_Ps run once for each generation.
#define TESSERA_GENERATION_SUITE(Suite)                                                          \
  using Suite = ::testing::TestWithParam<Generation>; /* NOLINT(bugprone-macro-parentheses) */   \
  INSTANTIATE_TEST_SUITE_P(Either, Suite, ::testing::Values(Generation::young, Generation::old), \
                           [](const auto& each) { return each.index == 0 ? "young" : "old"; })

}  // namespace tessera::test
