// The weak graph's checks, and faults that each must catch. The linker sends this program's calls
// of five of the library's entry points through the functions below, which plant them.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <deque>

#include "tests/support/collectors.hpp"
#include "tools/stress/run.hpp"

namespace tessera::test::planted {

using abi::Cleanup, abi::Strength, abi::Timing, abi::WeakEntry;
using barriers::ThreadBlock, barriers::Word;

enum class Flaw {
  none,
  weak_cleared_early,
  weak_never_cleared,
  soft_is_weak,
  soft_never_cleared,
  ephemeron_loses_value,
  value_keeps_key,
  finalizer_early,
  finalizer_twice,
  finalizer_lost,
  phantom_early,
  phantom_twice,
  phantom_lost,
  destructor_early,
  destructor_lost,
  pin_moves,
};

namespace {

Flaw flaw = Flaw::none;
std::deque<Root<Tagged<>>> leaked;
std::deque<std::unique_ptr<Cleanup>> lost;
std::deque<std::vector<std::byte>> left_behind;

void leak(Word object) { leaked.emplace_back() = detail::Raw::ref<Tagged<>>(object); }

class Twice final : public Cleanup {
 public:
  explicit Twice(std::unique_ptr<Cleanup> once) : once_(std::move(once)) {
    polls_page = once_->polls_page;
  }
  void run(ThreadBlock* block, Word object) noexcept override {
    for (int i = 0; i < 2; ++i) once_->run(block, object);
  }

 private:
  std::unique_ptr<Cleanup> once_;
};

}  // namespace

#define TESSERA_WRAP(function, symbol)                           \
  decltype(abi::function) real_##function asm("__real_" symbol); \
  decltype(abi::function) wrap_##function asm("__wrap_" symbol)
TESSERA_WRAP(add_weak, TESSERA_ADD_WEAK);
TESSERA_WRAP(load_weak, TESSERA_LOAD_WEAK);
TESSERA_WRAP(load_ephemeron, TESSERA_LOAD_EPHEMERON);
TESSERA_WRAP(add_cleanup, TESSERA_ADD_CLEANUP);
TESSERA_WRAP(pin, TESSERA_PIN);

WeakEntry* wrap_add_weak(Strength strength, Word owner, Word key, Word value) {
  if (flaw == (strength == Strength::soft ? Flaw::soft_never_cleared : Flaw::weak_never_cleared))
    leak(key);
  if (flaw == Flaw::value_keeps_key) leak(value);
  return real_add_weak(flaw == Flaw::soft_is_weak ? Strength::weak : strength, owner, key, value);
}

Word wrap_load_weak(WeakEntry& entry) noexcept {
  return flaw == Flaw::weak_cleared_early ? 0 : real_load_weak(entry);
}

Word wrap_load_ephemeron(WeakEntry& entry) noexcept {
  return flaw == Flaw::ephemeron_loses_value ? 0 : real_load_ephemeron(entry);
}

void wrap_add_cleanup(Timing timing, Word object, std::unique_ptr<Cleanup> cleanup) {
  const auto save_remains = [&] {
    std::copy_n(barriers::dereference<std::byte>(object + barriers::word_bytes),
                cleanup->remains.size(), cleanup->remains.begin());
  };
  const auto is = [&](Flaw finalizer, Flaw phantom, Flaw destructor) {
    const Flaw its = timing == Timing::finalizer ? finalizer
                     : cleanup->remains.empty()  ? phantom
                                                 : destructor;
    return flaw != Flaw::none && flaw == its;
  };
  if (is(Flaw::finalizer_early, Flaw::phantom_early, Flaw::destructor_early)) {
    save_remains();
    return cleanup->run(barriers::current_block(), object);
  }
  if (is(Flaw::finalizer_lost, Flaw::phantom_lost, Flaw::destructor_lost)) {
    save_remains();
    return lost.push_back(std::move(cleanup));
  }
  if (is(Flaw::finalizer_twice, Flaw::phantom_twice, Flaw::none))
    cleanup = std::make_unique<Twice>(std::move(cleanup));
  real_add_cleanup(timing, object, std::move(cleanup));
}

abi::Pinned wrap_pin(ThreadBlock& block, Word object, std::size_t offset, std::size_t bytes) {
  abi::Pinned pinned = real_pin(block, object, offset, bytes);
  if (flaw == Flaw::pin_moves)
    pinned.bytes = left_behind.emplace_back(pinned.bytes.begin(), pinned.bytes.end());
  return pinned;
}

namespace {

using stress::weak::Softs;
using ::testing::ContainsRegex;

/// Returns the mismatch that `test` meets in a heap with a flaw, or nothing.
std::string mismatch_of(Flaw chosen, const std::string& options,
                        const std::function<void(Heap&)>& test) {
  Heap heap(Options::parse(options));
  std::string found;
  flaw = chosen;
  try {
    test(heap);
  } catch (const stress::Mismatch& mismatch) {
    found = mismatch.what();
  }
  flaw = Flaw::none;
  leaked.clear();
  left_behind.clear();
  for (const auto& cleanup : std::exchange(lost, {})) {
    if (!cleanup->remains.empty()) cleanup->run(nullptr, 0);  // Frees what the object owned.
  }
  return found;
}

/// Collections and cleanups come only when it asks for them, so it always meets the same mismatch.
void work_on_weak_graph(Heap& heap) {
  Mutator mutator(heap);
  stress::Ballast ballast(heap.options());
  stress::weak::Graph graph(heap, ballast, 1, heap.options().heap);
  const auto collect = [&] { mutator.collect(); };
  for (int round = 0; round < 2; ++round) {
    for (int i = 0; i < 2000; ++i) graph.step(mutator);
    graph.expect_softs_kept(mutator, collect);
    graph.expect_deaths(mutator, Softs::may_stay, collect);
  }
  graph.expect_deaths(mutator, Softs::must_go, [&] { ballast.fill(mutator); });
}

struct Case {
  const char* name;
  Flaw flaw;
  const char* mismatch;
};

class WeakStressFlaw : public ::testing::TestWithParam<Case> {};

TEST_P(WeakStressFlaw, IsNamed) {
  EXPECT_THAT(mismatch_of(GetParam().flaw,
                          "collector=parallel,heap=2M,region=64K,finalizers=manual,stacks=precise",
                          work_on_weak_graph),
              ContainsRegex(GetParam().mismatch));
}

INSTANTIATE_TEST_SUITE_P(
    Every, WeakStressFlaw,
    ::testing::Values(
        Case{"none", Flaw::none, "^$"},
        Case{"weak_cleared_early", Flaw::weak_cleared_early,
             "was cleared while that was reachable"},
        Case{"weak_never_cleared", Flaw::weak_never_cleared, "should have been cleared by now"},
        Case{"soft_is_weak", Flaw::soft_is_weak, "while .* reach"},
        Case{"soft_never_cleared", Flaw::soft_never_cleared, "should have .* by now"},
        Case{"ephemeron_loses_value", Flaw::ephemeron_loses_value, "does not have its value"},
        Case{"value_keeps_key", Flaw::value_keeps_key, "should have .* by now"},
        Case{"finalizer_early", Flaw::finalizer_early, "finalizer .* ran while that was reachable"},
        Case{"finalizer_twice", Flaw::finalizer_twice, "ran twice"},
        Case{"finalizer_lost", Flaw::finalizer_lost,
             "finalizer (could reach|.* should have run by now)"},
        Case{"phantom_early", Flaw::phantom_early, "a phantom .* ran while a root"},
        Case{"phantom_twice", Flaw::phantom_twice, "ran twice"},
        Case{"phantom_lost", Flaw::phantom_lost, "a phantom .* should have run by now"},
        Case{"destructor_early", Flaw::destructor_early, "the destructor .* ran while a root"},
        Case{"destructor_lost", Flaw::destructor_lost, "the destructor .* should have run by now"},
        Case{"pin_moves", Flaw::pin_moves, "does not show what was written at its pinned address"}),
    [](const auto& each) { return std::string(each.param.name); });

class WeakStress : public ::testing::TestWithParam<std::string_view> {
 protected:
  static std::string options() {
    return fmt::format("collector={},heap=8M,region=64K,young=1M,finalizers=manual,stacks=precise",
                       GetParam());
  }
  static stress::Outcome run(Heap& heap, bool has_deadlines) {
    return stress::run(heap, {1, 1, 16'000, std::nullopt, has_deadlines}, [](std::uint64_t) {});
  }
};

TEST_P(WeakStress, ARunSeesEveryKindOfDeathAndRevival) {
  std::optional<Heap> heap(std::in_place, Options::parse(options()));
  const stress::Outcome outcome = run(*heap, true);
  heap.reset();
  EXPECT_NO_THROW(outcome.audit_after_heap());
  const auto& [cleared, revived, finalized, resurrected, freed, overdue] = outcome.weak;
  EXPECT_THAT((std::array{cleared, revived, finalized, resurrected, freed, overdue}),
              ::testing::Each(::testing::Gt(0U)));
}

TEST_P(WeakStress, OnlyDeadlinesMindGarbageThatIsKept) {
  EXPECT_THAT(mismatch_of(Flaw::weak_never_cleared, options(), [](Heap& heap) { run(heap, true); }),
              ContainsRegex("should have .* by now"));
  EXPECT_EQ(mismatch_of(Flaw::weak_never_cleared, options(), [](Heap& heap) { run(heap, false); }),
            "");
  EXPECT_THAT(mismatch_of(Flaw::finalizer_early, options(), [](Heap& heap) { run(heap, false); }),
              ContainsRegex("ran while that was reachable"));
}

INSTANTIATE_TEST_SUITE_P(Every, WeakStress, ::testing::ValuesIn(collectors),
                         [](const auto& each) { return std::string(each.param); });

TEST(WeakStressModel, AReferenceCannotOutlastAnotherOfTheSameLife) {
  using stress::weak::Referrer;
  stress::weak::Model model;
  stress::weak::Shadow& object = model.add(0);
  const stress::weak::Link first{&object, nullptr, model.watch(object)};
  model.survey();
  stress::weak::Model::on_cleared(Referrer::weak, first);
  const stress::weak::Link after_resurrection{&object, nullptr, model.watch(object)};
  EXPECT_NO_THROW(model.on_given(Referrer::weak, after_resurrection));
  EXPECT_THROW(model.on_given(Referrer::soft, first), stress::Mismatch);
}

TEST(WeakStressMailbox, CountsPhantomsAndDestructorsToTheEndOfTheHeap) {
  stress::weak::Mailbox mailbox;
  mailbox.owe();
  mailbox.close();
  mailbox.post(1, 1);
  EXPECT_NO_THROW(mailbox.audit_after_heap());
  mailbox.post(1, 1);
  EXPECT_THROW(mailbox.audit_after_heap(), stress::Mismatch);
}

}  // namespace
}  // namespace tessera::test::planted
