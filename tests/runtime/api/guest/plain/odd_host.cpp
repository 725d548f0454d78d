// odd_host OPTIONS: a program that is not position-independent, is compiled with -masm=intel, has
// much thread-local storage, and exits while another thread is still in its static heap.
#include <unistd.h>

#include <array>
#include <cstdio>

#include "tests/support/neighbours.hpp"

thread_local std::array<volatile char, 1 << 20> scratch;

/// Gives `exit` an address inside this program.
void (*volatile leave)(int) = nullptr;

int main(int /*count*/, char** arguments) {
  using namespace tessera;
  using namespace tessera::test;
  static Heap heap(Options::parse(arguments[1]));
  static std::atomic<bool> has_entered = false;
  scratch[0] = 1;
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 1000));
  const Local<Array<Field<Node>>> large(m, m.make_array<Field<Node>>(200'000));
  large[199'999] = make_list(m, 10);
  std::thread([] {
    Mutator own(heap);
    has_entered = true;
    // A poll that resumed with stale registers would put these out of step.
    for (unsigned before = 0, after = 0;; after += 3) {
      if (before != after) std::abort();
      before += 3;
      asm volatile("" : "+r"(before), "+r"(after));
      own.poll();
    }
  }).detach();
  m.blocking([] {
    while (!has_entered) ::usleep(1000);
  });
  m.collect(Collection::young);
  m.collect();
  if (!is_list(list, 1000) || !is_list(large[199'999], 10)) return 1;
  std::fputs("polled\n", stderr);
  leave = std::exit;
  leave(0);
}
