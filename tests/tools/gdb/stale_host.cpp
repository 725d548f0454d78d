// References that `concurrent` has yet to heal, at each step of their objects' move.
#include "tests/runtime/collectors/concurrent/held_cycles.hpp"
#include "tests/tools/gdb/host.h"

namespace tessera::test {
namespace {

void move(Generation generation) {
  HeldCycles held("heap=1M,young=1M,pretouch=on");
  const Local<Table> table(held.m, make_sparse(held.m, generation));
  const Offset before = held.offset_of(table[middle].load());
  table[1].store(table[middle].load());
  held.start(generation, Step::relocating);
  bool is_stale = held.is_stale(table[middle]);
  // is_stale => true
  // table[4096] => test::Node @ = {next = null, value = 4096}
  look();

  // The old copy keeps the old value.
  table[1].load()->value = 1;
  is_stale = held.is_stale(table[middle]);
  // is_stale => true
  // table[4096]->value => 1
  // $tessera(table[4096]) == $tessera(table[1]) => true
  // table[4100]->value => 4100
  look();

  held.finish();
  const runtime::Geometry& geometry = held.space.geometry;
  const bool is_freed = held.region_of(before).kind == runtime::RegionKind::free;
  const auto frames = held.take_frames(0);
  for (const runtime::Frame frame : frames) {
    std::fill_n(memory_at(geometry.address(geometry.start(home_of(frame)), runtime::Colour::plain)),
                geometry.region_bytes() / barriers::word_bytes, 0xDEAD'DEAD'DEAD'DEA8);
  }
  [[maybe_unused]] const bool is_lost = is_freed && is_stale && held.is_stale(table[middle + 4]);
  // is_lost => true
  // table[4096]->value => 1
  // table[4100] => test::Node @ = {next = null, value = 4100}
  // table[8188]->value => 8188
  look();
  held.give_back(frames);
}

/// The objects stay where they are, and only their references go stale.
void stay(const char* options) {
  HeldCycles held(options);
  const Local<Table> dense(held.m, make_dense(held.m));
  const Local<Table> sparse(held.m, make_sparse(held.m, Generation::young));
  const Ref<Node> pinned =
      held.heap.options().stacks == Stacks::scanned ? sparse[middle].load() : nullptr;
  held.start(Generation::young, Step::relocating);
  held.finish();
  [[maybe_unused]] const bool is_stale = held.is_stale(dense[middle]);
  // is_stale => true
  // dense[4096]->value => 4096
  // sparse[4096]->value => 4096
  look();
  if (!pinned) return;
  // pinned->value => 4096
  // $tessera(pinned) == $tessera(sparse[4096]) => true
  look();
}

}  // namespace
}  // namespace tessera::test

int main() {
  using namespace tessera::test;
  move(Generation::young);
  move(Generation::old);
  stay("stacks=precise");
  stay("stacks=scanned");
  real_fault();
}
