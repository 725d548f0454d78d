#include "tools/stress/stacks/frames.hpp"

#include <cstring>
#include <thread>

namespace tessera::stress::stacks {
namespace {

// Rarely enough that most collections are the collector's own idea.
constexpr std::size_t pastimes_per_collection = 192;
constexpr std::size_t collections_per_full = 16;

constexpr std::size_t steps_per_descent = 128;
constexpr std::size_t garbage_arrays = 4;
constexpr std::size_t garbage_array_bytes = 1000;

/// Later frames would otherwise inherit the words of those that have ended.
[[gnu::noinline, gnu::no_sanitize_address]] void wipe_dead_frames() {
  std::array<std::byte, 4096> frames;  // NOLINT(*-member-init): wiped below
  ::explicit_bzero(&frames, sizeof frames);
}

}  // namespace

Tally& Tally::operator+=(const Tally& other) {
  pointers += other.pointers;
  decoys += other.decoys;
  undeclared_waits += other.undeclared_waits;
  return *this;
}

Frames::Frames(Heap& heap, Mutator& mutator, Ballast& ballast, const Root<Showcase>& showcase,
               std::uint64_t seed)
    : heap_(heap),
      ballast_(ballast),
      waits_undeclared_(heap.options().stacks == Stacks::scanned),
      random_(seed),
      stock_(mutator, ballast, random_, showcase, heap.options().region),
      decoys_(heap, random_) {}

[[gnu::noinline]] void Frames::hold(Mutator& mutator, std::size_t count,
                                    os::FunctionRef<void(Group&)> meanwhile) {
  Group group;
  fill(mutator, group, count);
  if (random_.one_in(2)) use(mutator, group);
  wipe_dead_frames();
  meanwhile(group);
  release(group);
  wipe_dead_frames();
}

void Frames::hold(Mutator& mutator, os::FunctionRef<void()> meanwhile) {
  hold(mutator, callee_saved_registers, [&](Group& group) {
    groups_.push_back(&group);
    meanwhile();
    groups_.pop_back();
  });
}

Frames::Pastime Frames::draw_pastime(std::size_t collects_one_in) {
  if (!random_.one_in(collects_one_in)) return {};
  using enum Pastime::Way;
  constexpr std::array ways{collect, poll, block, wait, wait};
  constexpr std::array waits{Wait::future, Wait::read, Wait::poll, Wait::sleep};
  const Pastime::Way way = random_.among(ways);
  if (way == wait && waits_undeclared_) ++tally_.undeclared_waits;
  return {way == wait && !waits_undeclared_ ? block : way,
          random_.one_in(collections_per_full) ? Collection::full : Collection::young,
          random_.among(waits)};
}

/// Inlined, so that the heap is entered with the caller's registers as they are.
[[gnu::always_inline]] inline void Frames::pass(Mutator& mutator, Pastime pastime) {
  if (pastime.way == Pastime::Way::allocate) {
    for (std::size_t i = 0; i < garbage_arrays; ++i) {
      ballast_.allocate(mutator, [&] {
        return mutator.make_array<std::byte>(garbage_array_bytes, std::byte{0xA8});
      });
    }
    return;
  }
  if (pastime.way == Pastime::Way::collect) return mutator.collect(pastime.extent);
  const Bystander bystander(heap_, mutator, pastime.extent);
  if (pastime.way == Pastime::Way::poll) {
    for (; !bystander.has_finished(); std::this_thread::yield()) mutator.poll();
  } else if (pastime.way == Pastime::Way::block) {
    mutator.blocking([&] { bystander.wait(Wait::future); });
  } else {
    bystander.wait(pastime.wait);
  }
}

/// The sixth word is left to the compiler, which has only rbp for it, and may need that for frames.
[[gnu::noinline]] void Frames::pass_in_registers(Mutator& mutator, Group& group, Pastime pastime) {
  register Word first asm("rbx") = 0;
  register Word second asm("r12") = 0;
  register Word third asm("r13") = 0;
  register Word fourth asm("r14") = 0;
  register Word fifth asm("r15") = 0;
  Word sixth = 0;
  volatile Word* volatile const words = group.words.data();
#define TESSERA_SWAP_WORDS()                                                           \
  asm volatile(                                                                        \
      "xchgq %0, (%6); xchgq %1, 8(%6); xchgq %2, 16(%6);"                             \
      "xchgq %3, 24(%6); xchgq %4, 32(%6); xchgq %5, 40(%6)"                           \
      : "+r"(first), "+r"(second), "+r"(third), "+r"(fourth), "+r"(fifth), "+r"(sixth) \
      : "a"(words)                                                                     \
      : "memory")
  TESSERA_SWAP_WORDS();
  pass(mutator, pastime);
  TESSERA_SWAP_WORDS();
#undef TESSERA_SWAP_WORDS
}

void Frames::descend(Mutator& mutator, std::size_t depth) {
  if (depth == 0) return pass(mutator, draw_pastime(2));
  hold(mutator, 1, [&](Group& /*group*/) { descend(mutator, depth - 1); });
}

void Frames::step(Mutator& mutator) {
  if (random_.one_in(steps_per_descent))
    return descend(mutator, random_.below(random_.one_in(8) ? 1024 : 128));
  if (!groups_.empty() && random_.one_in(16)) {
    use(mutator, *random_.among(groups_));
    return wipe_dead_frames();
  }
  hold(mutator, callee_saved_registers, [&](Group& group) {
    do {
      const Pastime pastime = draw_pastime(pastimes_per_collection);
      random_.one_in(2) ? pass_in_registers(mutator, group, pastime) : pass(mutator, pastime);
      use(mutator, group);
      wipe_dead_frames();
    } while (random_.one_in(2));
  });
}

}  // namespace tessera::stress::stacks
