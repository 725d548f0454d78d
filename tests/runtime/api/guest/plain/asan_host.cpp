// asan_host OPTIONS [fault]: a program with AddressSanitizer, and a library that was built without.
#include <cstdio>
#include <tessera/dynamic.hpp>

#include "tests/support/neighbours.hpp"

[[gnu::noinline]] void real_fault(std::uintptr_t address) {
  *reinterpret_cast<volatile int*>(address) = 1;
}

int main(int count, char** arguments) {
  using namespace tessera;
  using namespace tessera::test;
  // It is alive at exit, when the leak checker must find what its metadata points to.
  static Heap heap(Options::parse(arguments[1]));
  static const Heap::Subscription subscription = heap.listen([](const Event& /*event*/) {});
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  trap_polls(heap, m);
  std::thread([] { Mutator(heap).collect(); }).join();  // A signal stops this thread.
  // The list of these belongs to the thread's record, and outlives them.
  const RootCallback callback(m, [](const RootCallback::Visitor& /*visit*/) {});
  if (!is_list(list, 1000)) return 1;
  std::fputs("polled\n", stderr);
  if (count > 2) real_fault(4096);
}
