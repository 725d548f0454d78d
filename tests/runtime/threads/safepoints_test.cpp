// A request that goes unnoticed shows here as a test that never ends.
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <deque>
#include <map>
#include <thread>

#include "runtime/api/runtime.hpp"
#include "tessera/barriers/fast_paths.hpp"
#include "tessera/tessera.hpp"

namespace tessera::runtime {
namespace {

enum class Habit : std::uint8_t { polls_page, polls_flag, blocked, comes_and_goes };

template <class Condition>
void wait_for(Condition ready) {
  while (!ready()) std::this_thread::yield();
}

/// A thread that keeps to one habit in a heap until it is destroyed.
struct Guest {
  Guest(Heap& heap, Habit habit)
      : thread([this, &heap, habit](const std::stop_token& stop) { live(heap, habit, stop); }) {
    wait_for([&] { return record != nullptr; });
  }

  void live(Heap& heap, Habit habit, const std::stop_token& stop) {
    const abi::Entry entry = abi::enter(heap, abi::Stay::until_left, habit != Habit::polls_flag);
    barriers::ThreadBlock& block = *entry.block;
    if (habit == Habit::blocked) abi::begin_blocking(block);
    record = &MutatorThread::of(block);
    for (; !stop.stop_requested(); std::this_thread::yield()) {
      if (habit == Habit::blocked) continue;
      ++steps;
      diverted = barriers::tessera_context_v1.masks.diverted;
      if (habit == Habit::polls_flag) {
        if (barriers::poll_flag(block)) barriers::poll_slow(block);
      } else if (barriers::poll_page(block)) {
        barriers::poll_trapped(block);
      }
      if (habit == Habit::comes_and_goes) {
        abi::begin_blocking(block);
        if (steps % 4 == 0) std::this_thread::yield();
        abi::end_blocking(block);
      }
    }
    if (habit == Habit::blocked) abi::end_blocking(block);
    abi::leave(entry);
  }

  void wait_for_steps() const {
    wait_for([&, from = steps.load()] { return steps >= from + 2; });
  }

  std::atomic<MutatorThread*> record{nullptr};
  std::atomic<std::uint64_t> steps{0};
  std::atomic<Word> diverted{0};
  std::jthread thread;
};

/// Asks the kernel to read the page, which fails without a signal.
bool is_armed(const MutatorThread& thread) {
  std::array<int, 2> ends{};
  EXPECT_EQ(::pipe(ends.data()), 0);
  const bool armed = ::syscall(SYS_write, ends[1], thread.polling_page().data(), 1) != 1;
  for (const int end : ends) ::close(end);
  return armed;
}

class SafepointsTest : public testing::Test {
 protected:
  void invite_one_of_each() {
    for (const Habit habit :
         {Habit::polls_page, Habit::polls_flag, Habit::blocked, Habit::comes_and_goes}) {
      guests.emplace_back(heap, habit);
    }
  }

  std::thread::id who_shakes_hands_with(const Guest& guest) {
    std::thread::id runner;
    safepoints.handshake_all(safepoints.take_turn(), [&](MutatorThread& thread) {
      if (&thread != guest.record) return;
      EXPECT_EQ(std::exchange(runner, std::this_thread::get_id()), std::thread::id());
    });
    return runner;
  }

  Heap heap{Options::parse("collector=none,heap=8M")};
  Safepoints& safepoints = Runtime::of(heap).safepoints;
  std::deque<Guest> guests;
};

TEST_F(SafepointsTest, ARunningThreadDoesItsOwnHandshakeAndABlockedOneHasItDone) {
  invite_one_of_each();
  EXPECT_EQ(who_shakes_hands_with(guests[0]), guests[0].thread.get_id());
  EXPECT_EQ(who_shakes_hands_with(guests[1]), guests[1].thread.get_id());
  EXPECT_EQ(who_shakes_hands_with(guests[2]), std::this_thread::get_id());
}

TEST_F(SafepointsTest, EachThreadGetsEachHandshakeOnceAndTakesNoStepInAPause) {
  invite_one_of_each();
  std::map<const MutatorThread*, int> served;
  for (const Guest& guest : guests) served[guest.record] = 0;
  const auto steps = [&] {
    std::uint64_t total = 0;
    for (const Guest& guest : guests) total += guest.steps;
    return total;
  };
  for (int round = 1; round <= 100; ++round) {
    const Safepoints::Turn turn = safepoints.take_turn();
    safepoints.handshake_all(turn, [&](MutatorThread& thread) { ++served.at(&thread); });
    for (const auto& [thread, count] : served) ASSERT_EQ(count, round);

    safepoints.stop_all(turn);
    const std::uint64_t before = steps();
    std::this_thread::yield();
    EXPECT_EQ(steps(), before);
    safepoints.resume_all(turn);
  }
  for (const Guest& guest : guests) EXPECT_FALSE(is_armed(*guest.record));
}

TEST_F(SafepointsTest, AThreadMakesProgressBetweenPausesHoweverClose) {
  const Guest& guest = guests.emplace_back(heap, Habit::polls_flag);
  const Safepoints::Turn turn = safepoints.take_turn();
  std::uint64_t steps = 0;
  for (int round = 0; round < 20; ++round) {
    safepoints.stop_all(turn);
    EXPECT_GT(guest.steps, steps);
    steps = guest.steps;
    wait_for([&] { return (guest.record.load()->flags & MutatorThread::waiting) != 0; });
    safepoints.resume_all(turn);
  }
}

TEST_F(SafepointsTest, NobodyWaitsOrGoesOnTrappingForASlowThreadsHandshake) {
  const Guest& slow = guests.emplace_back(heap, Habit::polls_page);
  const Guest& quick = guests.emplace_back(heap, Habit::polls_page);
  std::atomic<bool> quick_served{false};
  safepoints.handshake_all(safepoints.take_turn(), [&](MutatorThread& thread) {
    if (&thread != slow.record) return quick_served.store(true);
    wait_for([&] { return quick_served.load(); });
    quick.wait_for_steps();
    EXPECT_FALSE(is_armed(*quick.record));
  });
}

TEST_F(SafepointsTest, PagesAreNotArmedWhileEveryThreadPollsTheFlag) {
  const Guest& guest = guests.emplace_back(heap, Habit::polls_flag);
  const Safepoints::Turn turn = safepoints.take_turn();
  safepoints.stop_all(turn);
  EXPECT_FALSE(is_armed(*guest.record));
  safepoints.resume_all(turn);
}

TEST_F(SafepointsTest, TheFirstThreadToPollAPageNoticesARequestAlreadyMade) {
  const abi::Entry outer = abi::enter(heap, abi::Stay::until_left, false);
  barriers::ThreadBlock& block = *outer.block;
  std::jthread requester([&] {
    const Safepoints::Turn turn = safepoints.take_turn();
    safepoints.stop_all(turn);
    safepoints.resume_all(turn);
  });
  wait_for([&] { return barriers::poll_flag(block); });
  const abi::Entry inner = abi::enter(heap, abi::Stay::until_left, true);
  EXPECT_TRUE(barriers::poll_page(block));
  barriers::poll_trapped(block);
  requester.join();

  // The requester may not know of that arming, so it can cost one more trap.
  if (barriers::poll_page(block)) barriers::poll_trapped(block);
  EXPECT_FALSE(barriers::poll_page(block));
  abi::leave(inner);
  abi::leave(outer);
}

TEST_F(SafepointsTest, MasksSetByHandshakeReachPresentAndLaterThreads) {
  invite_one_of_each();
  safepoints.set_masks(safepoints.take_turn(), {.diverted = 7});
  guests.emplace_back(heap, Habit::polls_page);
  for (const std::size_t running : {0U, 1U, 3U, 4U}) {
    guests[running].wait_for_steps();
    EXPECT_EQ(guests[running].diverted, 7U);
  }
  EXPECT_EQ(guests[2].record.load()->masks.diverted, 7U);
}

TEST_F(SafepointsTest, ARequestEndsTheBufferOfARunningThreadAndLosesNoneOfIt) {
  Mutator m(heap);
  MutatorThread& self = *MutatorThread::current();
  m.make_array<Word>(std::size_t{1});
  const Word end = self.buffer_end;
  bool served = false;
  std::jthread requester(
      [&] { safepoints.handshake_all(safepoints.take_turn(), [&](auto&) { served = true; }); });
  wait_for([&] { return __atomic_load_n(&self.limit, __ATOMIC_RELAXED) == 0; });
  m.make_array<Word>(std::size_t{1});
  EXPECT_TRUE(served);
  EXPECT_EQ(__atomic_load_n(&self.limit, __ATOMIC_RELAXED), end);
}

}  // namespace
}  // namespace tessera::runtime
