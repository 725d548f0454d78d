// What plain.cpp does, in a default heap.
#include <csignal>
#include <tessera/tessera.hpp>

namespace {

struct Node {
  Node(tessera::Ref<Node> rest, long number) : next(rest), value(number) {}

  tessera::Field<Node> next;
  long value;
  static constexpr auto fields = tessera::fields<Node>(&Node::next);
};

}  // namespace

int main(int argc, char** /*argv*/) {
  tessera::Heap heap;
  tessera::Mutator m(heap);
  tessera::Local<Node> list(m);
  for (long i = 1; i <= 100; ++i) list = m.make<Node>(list, i);
  if (argc > 1) std::raise(SIGSTOP);
  return list->value == 100 ? 0 : 1;
}
