#include <gtest/gtest.h>
#include <pthread.h>

#include <array>
#include <memory>
#include <optional>
#include <thread>

#include "runtime/api/runtime.hpp"
#include "tessera/tessera.hpp"

namespace tessera::runtime {
namespace {

/// Makes a T that is never destroyed, as a longjmp or a careless thread would leave it.
template <class T>
class Abandoned {
 public:
  template <class... Arguments>
  explicit Abandoned(Arguments&&... arguments)
      : value(*new (storage_.data()) T(std::forward<Arguments>(arguments)...)) {}

 private:
  alignas(T) std::array<std::byte, sizeof(T)> storage_{};

 public:
  T& value;
};

void abandon_a_local(Mutator& m) { Abandoned<Local<Array<char>>>(m, m.make_array<char>(100)); }

Options small() { return Options::parse("heap=8M,verify=on,stacks=precise"); }

std::size_t records(Heap& heap) { return Runtime::of(heap).safepoints.threads().size(); }

std::size_t used_after_collecting(Heap& heap) {
  Mutator(heap).collect();
  return heap.statistics().used_bytes;
}

TEST(Attachments, ARecordGoesToTheNextThread) {
  Heap heap(small());
  for (int i = 0; i < 5; ++i) {
    std::jthread([&] { Mutator(heap).make_array<char>(100); }).join();
    std::jthread([&] { Heap::Enter(heap).make_array<char>(100); }).join();
  }
  EXPECT_EQ(records(heap), 1U);
  EXPECT_EQ(heap.statistics().threads, 0U);
  EXPECT_EQ(used_after_collecting(heap), 0U);
}

TEST(Attachments, LocalsThatWereSkippedEndWithTheOutermostScope) {
  Heap heap(small());
  {
    Heap::Enter scope(heap);
    abandon_a_local(scope);
  }
  EXPECT_EQ(used_after_collecting(heap), 0U);
}

TEST(Attachments, AThreadThatExitsWithMutatorsInTwoHeapsLeavesNoRoots) {
  Heap suspended(small());
  Heap running(small());
  std::jthread([&] {
    for (Heap* heap : {&suspended, &running}) abandon_a_local(Abandoned<Mutator>(*heap).value);
  }).join();
  for (Heap* heap : {&suspended, &running}) {
    EXPECT_EQ(heap->statistics().threads, 0U);
    EXPECT_EQ(used_after_collecting(*heap), 0U);
  }
}

TEST(Attachments, AThreadSpecificKeysDestructorMayEndAMutator) {
  Heap heap(small());  // Makes the runtime's key first, so that its destructor is called first.
  pthread_key_t key{};
  ASSERT_EQ(::pthread_key_create(&key, [](void* m) { delete static_cast<Mutator*>(m); }), 0);
  std::jthread([&] { ::pthread_setspecific(key, new Mutator(heap)); }).join();
  ::pthread_key_delete(key);
  EXPECT_EQ(heap.statistics().threads, 0U);
}

TEST(Attachments, AThreadMayStayAttachedToAHeapThatIsGone) {
  std::optional<Heap> heap(std::in_place, small());
  std::jthread([&] {
    for (int i = 0; i < 2; ++i) {
      Heap::Enter(*heap).make_array<char>(100);
      EXPECT_EQ(heap->statistics().threads, 1U);
      std::jthread([&] { heap.emplace(small()); }).join();
    }
  }).join();
  EXPECT_EQ(records(*heap), 0U);
}

}  // namespace
}  // namespace tessera::runtime
