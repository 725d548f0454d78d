// Addresses kept across a call that takes the Mutator, which verify=stress makes fault.
#include <cstddef>

#include "tests/support/lists.hpp"
#include "tests/support/suite.hpp"

namespace tessera::test {
namespace {

TESSERA_COLLECTOR_SUITE(StaleAddresses);

struct Book {
  Field<Node> head;
  static constexpr auto fields = tessera::fields<Book>(&Book::head);

  void add(Mutator& m) { head = m.make<Node>(); }
};

enum class Age : bool { young, old };

template <class Mistake>
void expect_stale(const Options& options, Mistake mistake) {
  for (const Age age : {Age::young, Age::old}) {
    const auto run = [&] {
      Heap heap(Options::parse("verify=stress", options));
      Mutator m(heap);
      const Local<Book> book(m, m.make<Book>());
      if (age == Age::old) m.collect();
      mistake(m, book);
    };
    EXPECT_DEATH(run(), "tessera: stale");
  }
}

template <class T>
void read(const T& value) {
  static_cast<void>(*reinterpret_cast<const volatile char*>(&value));
}

TEST_P(StaleAddresses, ThisInAMemberFunctionThatAllocates) {
  expect_stale(precise(), [](Mutator& m, Handle<Book> book) { book->add(m); });
}

TEST_P(StaleAddresses, ARefKeptAcrossAPoll) {
  expect_stale(precise(), [](Mutator& m, Handle<Book> book) {
    const Ref<Book> kept = book;
    m.poll();
    read(*kept);
  });
}

TEST_P(StaleAddresses, APointerKeptAcrossAnyNumberOfCollections) {
  for (const int calls : {2, 4, 6}) {
    expect_stale(precise(), [&](Mutator& m, Handle<Book> book) {
      const Book& kept = *book;
      for (int call = 0; call < calls; ++call) m.make<Node>();
      read(kept);
    });
  }
}

TEST_P(StaleAddresses, AReferenceKeptAcrossBlocking) {
  expect_stale(precise(), [](Mutator& m, Handle<Book> book) {
    const Book& kept = *book;
    m.blocking([] {});
    read(kept);
  });
}

TEST_P(StaleAddresses, APointerIntoALargeArrayThoughThatIsNeverCopied) {
  expect_stale(precise(), [](Mutator& m, Handle<Book> /*book*/) {
    const Local<Array<char>> array(m, m.make_array<char>(2 * mib));
    const char* const kept = array->data();
    m.poll();
    read(kept[mib]);
  });
}

}  // namespace
}  // namespace tessera::test
