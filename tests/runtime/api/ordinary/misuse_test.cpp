// Mistakes that every build names, and the correct programs that look like them.
#include <csetjmp>
#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/lists.hpp"
#include "tests/support/mistakes.hpp"

namespace tessera::test {
namespace {

class Misuse : public ::testing::Test {
 protected:
  Misuse() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
  const Options options = Options::parse("heap=16M,verify=on");
};

struct Forgetful {
  Field<Node> listed;
  Field<Node> forgotten;
  static constexpr auto fields = tessera::fields<Forgetful>(&Forgetful::listed);
};

class Secretive {
  AtomicField<Node> forgotten_;

 public:
  [[gnu::noinline]] explicit Secretive(Ref<Node> node) : forgotten_(node) {}
  static constexpr auto fields = tessera::fields<Secretive>();
};

struct Subclass : Node {
  std::array<Field<Node>, 2> forgotten;
  static constexpr auto fields = tessera::extends<Subclass, Node>();
};

TEST_F(Misuse, AFieldMissingFromFields) {
  expect_named(options, "Forgetful is missing from its `fields`: the one at offset 8",
               [](Heap&, Mutator& m) { m.make<Forgetful>(); });
  expect_named(options, "Secretive is missing",
               [](Heap&, Mutator& m) { m.make<Secretive>(m.make<Node>()); });
  expect_named(options, "Subclass is missing", [](Heap&, Mutator& m) { m.make<Subclass>(); });
  expect_named(options, "Forgetful.* is missing.* offset 8",
               [](Heap&, Mutator& m) { m.make_array<Forgetful>(2); });
  expect_named(options, "Forgetful.* is missing",
               [](Heap&, Mutator& m) { m.make_array<Forgetful>(100'000); });
}

/// Its other words look like references, and its constructor has a Field of its own.
struct Lookalike {
  std::uintptr_t address;
  std::size_t zero = 0;
  Field<Node> node;

  explicit Lookalike(Ref<Node> from) : address(reinterpret_cast<std::uintptr_t>(&*from) - 8) {
    const auto next = from->next;
    node = next;
  }
  static constexpr auto fields = tessera::fields<Lookalike>(&Lookalike::node);
};

TEST_F(Misuse, NothingElseIsTakenForAMissingField) {
  Heap heap(options);
  Mutator m(heap);
  EXPECT_TRUE(is_list(m.make<Lookalike>(make_list(m, 3))->node, 2));
}

TEST_F(Misuse, AFieldCopiedToMemoryThatIsNotScanned) {
  expect_named(options, "not scanned; use a Root, or .*tessera::allocator", [](Heap&, Mutator& m) {
    std::vector<Node> copies;
    copies.push_back(*m.make<Node>());
  });
}

struct Session {
  std::string user;
  using Relocatable = Session;
  static constexpr auto fields = tessera::fields<Session>();
};

struct Queue {
  virtual ~Queue() = default;
  std::list<int> items;
  static constexpr auto fields = tessera::fields<Queue>();
};

TEST_F(Misuse, AMemberThatCannotBeMovedAsBytes) {
  expect_named(options, "Session points into itself.*Native", [](Heap&, Mutator& m) {
    m.make<Session>(std::string(100, 'a'));
    m.make<Session>("alice");
  });
  expect_named(options, "Queue points into itself", [](Heap&, Mutator& m) { m.make<Queue>(); });
}

struct Padding {
  long bytes;
};
struct SecondBase : Padding, Node {
  static constexpr auto fields = tessera::extends<SecondBase, Node>();
};

TEST_F(Misuse, ABaseThatIsNotFirst) {
  expect_named(options, "SecondBase does not begin with .*Node",
               [](Heap&, Mutator& m) { m.make<SecondBase>(); });
}

std::function<std::size_t()> read_later(Handle<Node> node) {
  return [node] { return node->value; };
}

TEST_F(Misuse, AHandleThatOutlivesItsLocal) {
  expect_named(options, "a Handle outlived the Local.*Root", [](Heap&, Mutator& m) {
    std::function<std::size_t()> read;
    {
      const Local<Node> first(m, make_list(m, 1));
      const Local<Node> second(m);
      read = read_later(first);
    }
    const Local<Node> in_its_slot(m, make_list(m, 2));
    EXPECT_EQ(read_later(in_its_slot)(), 2U);
    EXPECT_EQ(read(), 1U);
  });
}

TEST_F(Misuse, AStoredHandleFollowsItsLocalWhileThatLasts) {
  Heap heap(options);
  Mutator m(heap);
  Local<Node> outer(m);
  const barriers::Word* const top = barriers::current_block()->locals_top;
  std::vector<std::function<std::size_t()>> reads;
  for (std::size_t length = 1; length <= 100; ++length) {
    const Local<Node> inner(m, make_list(m, length));
    reads.push_back(read_later(outer));
    EXPECT_EQ(read_later(inner)(), length);
    outer = inner;
  }
  shake(m);
  for (const auto& read : reads) EXPECT_EQ(read(), 100U);
  EXPECT_LE(barriers::current_block()->locals_top, top + 1);
}

TEST_F(Misuse, ALocalThatOutlivesAnEarlierOne) {
  expect_named(options, "a Local outlived one that was made before it", [](Heap&, Mutator& m) {
    std::optional<Local<Node>> best;
    {
      const Local<Node> candidate(m, make_list(m, 1));
      best.emplace(m, candidate);
    }
    const Local<Node> second(m, make_list(m, 2));
    const Local<Node> third(m, make_list(m, 3));
    shake(m);
    std::_Exit(static_cast<int>((*best)->value));
  });
}

[[gnu::noinline]] void skip_a_local(Mutator& m, std::jmp_buf target) {
  const Local<Node> skipped(m);
  std::longjmp(target, 1);
}

[[gnu::noinline]] void catch_a_jump(Mutator& m) {
  const Local<Node> kept(m);
  std::jmp_buf target;
  if (setjmp(target) == 0) skip_a_local(m, target);
}

TEST_F(Misuse, LocalsThatLongjmpsSkipDoNotPileUp) {
  Heap heap(options);
  Mutator m(heap);
  const barriers::Word* const top = barriers::current_block()->locals_top;
  for (int i = 0; i < 100; ++i) catch_a_jump(m);
  EXPECT_LE(barriers::current_block()->locals_top, top + 2);
}

}  // namespace
}  // namespace tessera::test
