// Loops in which a compiler is tempted to keep no pointer into an array that is still to be used.
#include <tessera/tessera.h>

#include "tests/runtime/api/scanning/fixture.hpp"

// So that the headers are shown to be enough for two arrays, whatever the flags.
#ifdef __clang__
#define TESSERA_ANY_FLAGS gnu::noinline
#else
#define TESSERA_ANY_FLAGS gnu::noinline, gnu::optimize("ivopts")
#endif

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(Loops);

constexpr std::size_t loop_length = 64;
constexpr std::size_t far_index = 100'003;

struct TwoArrays {
  Field<Array<long>> in;
  Field<Array<long>> out;
  static constexpr auto fields = tessera::fields<TwoArrays>(&TwoArrays::in, &TwoArrays::out);
};

/// What a loop is given. Nothing in it points at an array.
struct LoopJob {
  /// Collects in the first call, and in one that is well into any of the loops.
  [[gnu::noinline]] long doubled(long value) {
    if (calls++ == 0 || value == 20) {
      wipe_dead_frames();
      m.collect(Collection::young);
    }
    return 2 * value;
  }

  [[gnu::noinline]] void make_arrays() {
    arrays = m.make<TwoArrays>();
    for (Field<Array<long>>* array : {&arrays->in, &arrays->out}) {
      m.make<Node>();  // Or a pointer past one array would hold the next.
      *array = m.make_array<long>(length);
    }
    m.make<Node>();
    for (std::size_t i = 0; i < length; ++i) arrays->in[i] = static_cast<long>(i);
  }

  Mutator& m;
  Root<TwoArrays> arrays{};
  std::size_t length = loop_length;
  std::size_t first = far_index;
  std::size_t calls = 0;
};

[[TESSERA_ANY_FLAGS]] void by_index(LoopJob& job, std::size_t length) {
  const Ref<Array<long>> in = job.arrays->in;
  const Ref<Array<long>> out = job.arrays->out;
  for (std::size_t i = 0; i < length; ++i) out[i] = job.doubled(in[i]);
}

[[TESSERA_ANY_FLAGS]] void by_iterator(LoopJob& job, std::size_t /*length*/) {
  long* out = job.arrays->out->data();
  for (const long value : *job.arrays->in) *out++ = job.doubled(value);
}

[[TESSERA_ANY_FLAGS]] void as_in_c(LoopJob& job, std::size_t length) {
  const long* const in =
      static_cast<long*>(tessera_data(detail::Raw::word(job.arrays->in.get()))) + 1;
  long* const out = static_cast<long*>(tessera_data(detail::Raw::word(job.arrays->out.get()))) + 1;
  for (std::size_t i = 0; i < length; ++i) out[i] = job.doubled(in[i]);
}

[[gnu::noinline]] void from_a_far_index(LoopJob& job, std::size_t length) {
  const std::size_t first = job.first;
  long* const out = job.arrays->out->data();
  for (std::size_t i = first; i < first + length; ++i)
    out[i - first] = job.doubled(static_cast<long>(i - far_index));
}

[[gnu::noinline]] void only_near_the_end(LoopJob& job, std::size_t length) {
  const std::size_t first = job.first;
  long* const out = job.arrays->out->data();
  for (std::size_t i = 0; i < first + length; ++i) {
    const long value = job.doubled(static_cast<long>(i - far_index));
    if (i >= first) out[i - first] = value;
  }
}

TEST_P(Loops, KeepTheArraysThatTheyWriteInPlace) {
  Heap heap(options());
  Mutator m(heap);
  std::size_t number = 0;
  for (const auto loop : {by_index, by_iterator, as_in_c, from_a_far_index, only_near_the_end}) {
    LoopJob job{m};
    job.make_arrays();
    wipe_dead_frames();
    loop(job, job.length);
    for (std::size_t i = 0; i < loop_length; ++i)
      ASSERT_EQ(job.arrays->out[i], 2 * static_cast<long>(i)) << "in loop " << number;
    ++number;
  }
}

}  // namespace
}  // namespace tessera::test
