// measured_program STORES: a user's program, whose barriers take paths that are easy to count.
#include <cstdio>
#include <cstdlib>
#include <tessera/tessera.hpp>

struct Box {
  tessera::Field<Box> inner;
  long value;
  static constexpr auto fields = tessera::fields<Box>(&Box::inner);
};

int main(int argc, char** argv) {
  const long stores = argc == 2 ? std::atol(argv[1]) : 0;
  if (stores <= 0) {
    std::fputs("say how many stores\n", stderr);
    return 3;
  }
  // A word on a scanned stack could keep the box young.
  tessera::Heap heap({.heap = 16 << 20, .stacks = tessera::Stacks::precise});
  tessera::Mutator m(heap);
  const tessera::Local<Box> old(m, m.make<Box>());
  m.collect();
  for (long i = 0; i < stores; ++i) old->inner = m.make<Box>(nullptr, i);
  m.collect(tessera::Collection::young);
  return old->inner->value == stores - 1 ? 0 : 1;
}
