// A program, or a plugin with the same entry point. It prints "ok" if all goes well.
#include <cstdio>
#include <tessera/hash_map.hpp>
#include <tessera/tessera.hpp>

using Squares = tessera::HashMap<tessera::Field<tessera::String>, int>;

extern "C" int consume() {
  for (const std::string collector : {"regional", "parallel", "concurrent"}) {
    tessera::Heap heap(tessera::Options::parse("heap=8M,collector=" + collector));
    tessera::Mutator m(heap);
    const tessera::Local<Squares> squares(m, m.make<Squares>());
    for (int i = 0; i < 1000; ++i) Squares::put(m, squares, std::to_string(i), i * i);
    m.collect();
    m.poll();
    if (squares->find("12")->value != 144 || heap.statistics().full_collections != 1) return 1;
    try {
      m.make_array<char>(1 << 30);
      return 2;
    } catch (const tessera::OutOfMemory&) {
    }
  }
  return std::puts("ok") < 0 ? 3 : 0;
}

int main() { return consume(); }
