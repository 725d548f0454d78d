// Threads that compute without polling, under `preempt=`. One that is never stopped shows here as a
// test that never ends.
#include <tessera/tessera.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <mutex>
#include <tessera/no_move.hpp>
#include <thread>

#include "os/in_library.hpp"
#include "runtime/api/runtime.hpp"
#include "tests/support/dead_frames.hpp"
#include "tests/support/neighbours.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Preemption);

TEST_P(Preemption, NeedsScannedStacks) {
  EXPECT_TRUE(throws_naming<OptionError>("stacks=scanned",
                                         [] { const Heap heap(precise("preempt=1ms")); }));
  EXPECT_EQ(Options::parse("preempt=off", options("preempt=1ms")), options());
}

#ifndef TESSERA_SINGLE_VIEW

/// A loop that the compiler keeps, and around which it may move anything.
[[gnu::always_inline]] inline std::size_t compute(std::size_t rounds) {
  std::size_t done = 0;
  for (; done < rounds; ++done) asm("" : "+r"(done));
  return done;
}

/// Another thread, which makes a few collections each time that it is asked.
class Collecting {
 public:
  explicit Collecting(Heap& heap)
      : thread_([this, &heap](const std::stop_token& stop) {
          while (!stop.stop_requested()) {
            if (is_idle()) {
              std::this_thread::yield();
              continue;
            }
            Mutator m(heap);
            if (done_ % 4 == 3) m.collect(Collection::full);
            for (std::size_t i = 0; i < 2; ++i) {
              // Or objects would come back to the same addresses, and a stale one would do.
              const Local<Node> displacing(m, make_list(m, 100 * ((done_ + i) % 5)));
              m.collect(Collection::young);
            }
            ++done_;
          }
        }) {}

  void ask() { asked_ = done_ + 1; }
  [[nodiscard]] bool is_idle() const { return done_ == asked_; }

 private:
  std::atomic<std::size_t> asked_ = 0;
  std::atomic<std::size_t> done_ = 0;
  std::jthread thread_;
};

TEST_P(Preemption, AThreadThatOnlyComputesHoldsUpNoCollection) {
  Heap heap(options("preempt=100us,verify=on"));
  Collecting other(heap);
  Mutator m(heap);
  const Ref<Node> list = make_list(m, 1000);
  const Local<Node> local(m, make_list(m, 10));
  for (int round = 0; round < 8; ++round) {
    for (other.ask(); !other.is_idle();) compute(1000);
  }
  EXPECT_TRUE(is_list(list, 1000));
  EXPECT_TRUE(is_list(local, 10));
}

TEST_P(Preemption, NorDoesOneThatLoadsAndStores) {
  Heap heap(options("preempt=100us,verify=on"));
  Collecting other(heap);
  Mutator m(heap);
  Ref<Node> list = make_list(m, 1000);
  const auto reverse = [&] {
    Ref<Node> reversed;
    while (list) {
      const Ref<Node> rest = list->next;
      list->next = reversed;
      reversed = std::exchange(list, rest);
    }
    list = reversed;
  };
  for (int round = 0; round < 8; ++round) {
    for (other.ask(); !other.is_idle(); reverse()) reverse();
  }
  EXPECT_TRUE(is_list(list, 1000));
}

TEST_P(Preemption, ItLetsGoOfALockThatAThreadInNoMoveIsWaitingFor) {
  Heap heap(options("preempt=100us"));
  Collecting other(heap);
  std::mutex mutex;
  std::atomic<bool> is_waiting = false;
  Mutator m(heap);
  std::unique_lock held(mutex);
  std::thread waiter([&] {
    Mutator own(heap);
    const NoMove scope(own);
    is_waiting = true;
    const std::scoped_lock lock(mutex);
    EXPECT_FALSE(other.is_idle());
  });
  while (!is_waiting) m.poll();
  other.ask();
  while (!barriers::poll_flag(detail::block_of(m))) compute(1000);
  EXPECT_EQ(compute(5'000'000), 5'000'000U);
  held.unlock();
  m.blocking([&] {
    waiter.join();
    EXPECT_TRUE(eventually([&] { return other.is_idle(); }));
  });
}

/// Runs code one instruction at a time, until that enters the library. At chosen instructions it
/// does what the signal's handler would, and has whole collections happen if the thread stops.
class Stepper {
 public:
  using Code = std::function<void()>;

  Stepper(Heap& heap, Mutator& m)
      : m_(m), safepoints_(runtime::Runtime::of(heap).safepoints), other_(heap) {
    current = this;
    struct sigaction action {};
    action.sa_sigaction = [](int /*signal*/, siginfo_t* /*info*/, void* context) {
      current->on_step(*static_cast<ucontext_t*>(context));
    };
    action.sa_flags = SA_SIGINFO;
    ::sigaction(SIGTRAP, &action, &before_);
  }
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;
  ~Stepper() { ::sigaction(SIGTRAP, &before_, nullptr); }

  /// Calls the three many times over. The thread is signalled from each instruction of `sequence`
  /// in turn until it stops: once with its tripwire yet to be set, and once after a stop in a loop.
  void try_each_instruction(const Code& prepare, const Code& sequence, const Code& check) {
    for (const bool stops_before : {false, true}) {
      stops_ = 0;
      for (std::size_t first = 0; !::testing::Test::HasFailure(); first += sanitized ? 23 : 1) {
        prepare();
        wipe_dead_frames();
        const bool was_reached = run(first, stops_before, sequence);
        m_.collect(Collection::young);
        check();
        if (!was_reached) break;
      }
      if (stops_before) {
        EXPECT_GT(stops_, 0U);
      }
    }
  }

 private:
  static constexpr greg_t trap_flag = 0x100;
  static constexpr std::size_t no_step = SIZE_MAX;

  [[gnu::noinline]] static void set_trap_flag() {
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | trap_flag);
  }

  bool run(std::size_t first, bool stops_before, const Code& sequence) {
    if (stops_before) {
      steps_ = first_ = 0;
      set_trap_flag();
      while (first_ != no_step) compute(3);
    }
    steps_ = 0;
    first_ = first;
    set_trap_flag();
    sequence();
    const bool has_stopped = first_.exchange(no_step) == no_step;
    stops_ += has_stopped ? 1 : 0;
    m_.blocking([&] {
      while (!other_.is_idle()) std::this_thread::yield();
    });
    return steps_ > first;
  }

  void on_step(ucontext_t& context) {
    if (first_ == no_step || os::InLibrary::has_this_thread()) {
      context.uc_mcontext.gregs[REG_EFL] &= ~trap_flag;
      return;
    }
    if (steps_++ < first_) return;
    runtime::MutatorThread& thread = *runtime::MutatorThread::current();
    if (other_.is_idle()) other_.ask();
    while (!other_.is_idle()) {
      if (!thread.is_wanted()) {
        std::this_thread::yield();
        continue;
      }
      if (!safepoints_.serve_computation(thread, context)) return;
      first_ = no_step;
    }
  }

  static inline Stepper* current = nullptr;
  Mutator& m_;
  runtime::Safepoints& safepoints_;
  Collecting other_;
  struct sigaction before_ {};
  std::atomic<std::size_t> steps_ = 0;
  std::atomic<std::size_t> first_ = no_step;
  std::size_t stops_ = 0;
};

struct Holder {
  Field<Node> plain;
  AtomicField<Node> shared;
  static constexpr auto fields = tessera::fields<Holder>(&Holder::plain, &Holder::shared);
};

/// Its slot is the last thing that its constructor sets.
struct SlowToMake {
  [[gnu::always_inline]] SlowToMake(Ref<Node> given, std::size_t rounds)
      : value(compute(rounds)), node(given) {}

  std::size_t value;
  Field<Node> node;
  static constexpr auto fields = tessera::fields<SlowToMake>(&SlowToMake::node);
};

class EachInstruction : public CollectorTest {
 protected:
  EachInstruction() {
    holder = m.make<Holder>();
    for (int i = 0; i < 16; ++i) m.collect(Collection::young);
  }

  /// A word that would fail the verifier if it were taken for a reference.
  detail::Word inside_holder() {
    return detail::Raw::word(holder.get()) + 2 * sizeof(detail::Word);
  }

  /// Leaves such words where the next objects will be, and the thread with a buffer.
  void spoil_free_memory() {
    for (int i = 0; i < 128; ++i) m.make_array<detail::Word>(128, inside_holder());
    m.collect(Collection::young);
    m.make<Node>();
  }

  tessera_mutator* c_mutator() { return reinterpret_cast<tessera_mutator*>(&detail::block_of(m)); }

  Heap heap{options("heap=2M,region=64K,workers=1,tenuring=15,verify=on,preempt=1h")};
  Mutator m{heap};
  Root<Holder> holder;
  Stepper stepper{heap, m};
  std::size_t rounds = 3;
};

INSTANTIATE_TEST_SUITE_P(Every, EachInstruction, ::testing::ValuesIn(collectors),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(EachInstruction, OfALoad) {
  const Ref<Holder> from = holder;
  Ref<Node> loaded;
  stepper.try_each_instruction(
      [&] {
        loaded = {};
        from->plain = make_list(m, 3);
      },
      [&] { loaded = from->plain; },
      [&] { EXPECT_TRUE(loaded == from->plain && is_list(loaded, 3)); });
}

TEST_P(EachInstruction, OfAStore) {
  const Ref<Holder> to = holder;
  Ref<Node> node;
  const auto prepare = [&] {
    to->plain = nullptr;
    to->shared.store({});
    m.collect(Collection::young);
    node = make_list(m, 3);
  };
  stepper.try_each_instruction(
      prepare, [&] { to->plain = node; }, [&] { EXPECT_TRUE(is_list(to->plain, 3)); });
  stepper.try_each_instruction(
      prepare, [&] { to->shared.exchange(node); },
      [&] { EXPECT_TRUE(is_list(to->shared.load(), 3)); });
  auto* const slot = reinterpret_cast<tessera_slot*>(&to->plain);
  stepper.try_each_instruction(
      prepare, [&] { tessera_store(slot, detail::Raw::word(node)); },
      [&] { EXPECT_TRUE(is_list(to->plain, 3)); });
}

TEST_P(EachInstruction, OfAnAllocationAndItsConstructor) {
  const Ref<Node> node = make_list(m, 3);
  Ref<SlowToMake> made = m.make<SlowToMake>(node, rounds);
  stepper.try_each_instruction([&] { spoil_free_memory(); },
                               [&] { made = m.make<SlowToMake>(node, rounds); },
                               [&] { EXPECT_TRUE(made->value == rounds && made->node == node); });
}

TEST_P(EachInstruction, OfAnArraysAllocation) {
  Ref<Array<Field<Node>>> array = m.make_array<Field<Node>>(1);
  stepper.try_each_instruction(
      [&] { spoil_free_memory(); }, [&] { array = m.make_array<Field<Node>>(rounds); },
      [&] { EXPECT_TRUE(array->size() == rounds && !(*array)[rounds - 1]); });
}

TEST_P(EachInstruction, OfAnAllocationInC) {
  const std::size_t slot = 0;
  const tessera_layout layout{"Link", 16, &slot, 1, 0, nullptr, 0, nullptr, nullptr};
  const tessera_type* const type = tessera_define(&layout);
  const tessera_ref first = tessera_new(c_mutator(), type);
  tessera_ref made = 0;
  const auto link = [&] { return static_cast<tessera_slot*>(tessera_data(made)); };
  stepper.try_each_instruction([&] { spoil_free_memory(); },
                               [&] {
                                 made = tessera_new_raw(c_mutator(), type);
                                 link()[1].word = compute(rounds);
                                 tessera_init(link(), first);
                               },
                               [&] { EXPECT_EQ(tessera_load(link()), first); });
}

TEST_P(EachInstruction, OfALocal) {
  Ref<Node> node;
  stepper.try_each_instruction(
      [&] {
        node = make_list(m, 3);
        *detail::block_of(m).locals_top = inside_holder();
      },
      [&] {
        const Local<Node> local(m, std::exchange(node, {}));
        asm volatile("" : : : "memory");
        rounds = compute(rounds);
        node = local;
      },
      [&] { EXPECT_TRUE(is_list(node, 3)); });
}

#endif

}  // namespace
}  // namespace tessera::test
