// Generated code, from the benchmark's compiler.
#include "bench/embedding/tree_program.hpp"
#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

namespace jit = bench::jit;

tessera_heap* c_heap(Heap& heap) { return reinterpret_cast<tessera_heap*>(&heap); }

#ifdef __SANITIZE_THREAD__
TEST(Compiled, IsRefusedUnderThreadSanitizer) {
  Heap heap;
  tessera_contract contract{};
  EXPECT_EQ(tessera_get_contract(c_heap(heap), TESSERA_CONTRACT_VERSION, &contract),
            TESSERA_INVALID);
}
#else
TESSERA_COLLECTOR_SUITE(Compiled);

constexpr std::uint64_t nodes_at(int depth) { return (std::uint64_t{2} << depth) - 1; }

// Under stress every poll traps, and a reference that is not updated faults.
TEST_P(Compiled, ReferencesInRegistersFramesAndConstantsFollowTheirObjects) {
  for (const int inlining : {0, 3}) {
    Heap heap(precise("verify=stress,heap=4M"));
    const Mutator m(heap);
    tessera_mutator* const thread = tessera_current();
    const jit::Program program(c_heap(heap), thread, jit::tree_program(4),
                               {c_forest_new(thread, 2)}, inlining);
    program.run(thread, jit::fill, 1);
    EXPECT_EQ(program.run(thread, jit::replace, 1), 2 * nodes_at(4) + 1);
    EXPECT_GT(heap.statistics().full_collections, 2 * nodes_at(4));
  }
}

TEST_P(Compiled, ThreadsShareCodeAndAreStoppedInsideIt) {
  constexpr std::size_t threads = 3;
  Heap heap(options("verify=on,young=512K"));
  Mutator m(heap);
  const jit::Program program(c_heap(heap), tessera_current(), jit::tree_program(8),
                             {c_forest_new(tessera_current(), threads)}, 1);
  const auto work = [&](std::size_t index) {
    const Mutator own(heap);
    program.run(tessera_current(), jit::fill, index);
    for (int step = 0; step < 1500; ++step) {
      ASSERT_EQ(program.run(tessera_current(), jit::replace, index), 2 * nodes_at(8) + index);
    }
  };
  std::vector<std::jthread> workers;
  for (std::size_t index = 0; index < threads; ++index) workers.emplace_back(work, index);
  shake(m);
  m.blocking([&] { workers.clear(); });
}

TEST_P(Compiled, RunningOutOfMemoryUnwindsItsFramesAndItsConstantsEndWithIt) {
  Heap heap(precise("heap=4M"));
  Mutator m(heap);
  {
    tessera_mutator* const thread = tessera_current();
    const jit::Program program(c_heap(heap), thread, jit::tree_program(20),
                               {c_forest_new(thread, mib / 8)}, 1);
    EXPECT_THROW(program.run(thread, jit::churn), std::bad_alloc);
    m.collect();
    EXPECT_EQ(heap.statistics().live_bytes / mib, 1U);
  }
  m.collect();
  EXPECT_EQ(heap.statistics().live_bytes, 0U);
}

TEST(CompiledCode, ADescriptionThatCouldNotBeWalkedIsRefused) {
  Heap heap;
  const Mutator m(heap);
  tessera_contract contract{};
  EXPECT_EQ(tessera_get_contract(c_heap(heap), 2, &contract), TESSERA_INVALID);
  const std::array<std::byte, 64> code{};
  const auto verdict = [&](std::size_t start, const tessera_stack_map& map) -> std::string {
    const tessera_code described{&code[start], 32, &map, 1, nullptr, 0};
    return tessera_add_code(tessera_current(), &described) == TESSERA_OK ? ""
                                                                         : tessera_last_message();
  };
  const std::array<std::uint32_t, 2> places{8, 8};
  using ::testing::IsSubstring;
  EXPECT_PRED_FORMAT2(IsSubstring, "outside its code",
                      verdict(0, {33, 0, 0, 0, 0, nullptr, nullptr}));
  EXPECT_PRED_FORMAT2(IsSubstring, "stack pointer",
                      verdict(0, {4, 0, 1 << 4, 0, 0, nullptr, nullptr}));
  EXPECT_PRED_FORMAT2(IsSubstring, "word of its frame",
                      verdict(0, {4, 8, 0, 0, 1, places.data(), nullptr}));
  EXPECT_PRED_FORMAT2(IsSubstring, "twice", verdict(0, {4, 16, 0, 0, 2, places.data(), nullptr}));
  EXPECT_EQ(verdict(0, {4, 16, 0, 0, 1, places.data(), nullptr}), "");
  EXPECT_PRED_FORMAT2(IsSubstring, "overlaps", verdict(31, {4, 0, 0, 0, 0, nullptr, nullptr}));
  EXPECT_EQ(tessera_remove_code(tessera_current(), &code[1]), TESSERA_INVALID);
  EXPECT_EQ(tessera_remove_code(tessera_current(), code.data()), TESSERA_OK);
}
#endif

}  // namespace
}  // namespace tessera::test
