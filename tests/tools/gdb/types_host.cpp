// Every public type of the C++ API, and what gdb should print for it.
#include <tessera/cleanup.hpp>
#include <tessera/dynamic.hpp>
#include <tessera/fiber.hpp>
#include <tessera/hash_map.hpp>
#include <tessera/intern_table.hpp>
#include <tessera/mutex.hpp>
#include <tessera/no_move.hpp>
#include <tessera/ordered_map.hpp>
#include <tessera/string.hpp>
#include <tessera/tessera.hpp>
#include <tessera/vector.hpp>
#include <tessera/weak.hpp>
#include <tessera/weak_map.hpp>

#include "tests/tools/gdb/host.h"

using namespace tessera;

struct Node {
  Field<Node> next;
  int value = 0;
  static constexpr auto fields = tessera::fields<Node>(&Node::next);
};

struct Named : Node {
  Field<String> name;
  static constexpr auto fields = tessera::extends<Named, Node>(&Named::name);
};

struct Mixed {
  AtomicField<Node> shared;
  Variant plain;
  Variant object;
  Vector<int> numbers;
  static constexpr auto fields =
      tessera::fields<Mixed>(&Mixed::shared, &Mixed::plain, &Mixed::object, &Mixed::numbers);
};

namespace {

template <class... Values>
void use(const Values&... /*values*/) {}

void references(Mutator& m) {
  const Local<Node> ring(m, m.make<Node>(nullptr, 1));
  const Ref<Node> second = m.make<Node>(ring, 2);
  ring->next = second;
  const Local<Node> derived(m, m.make<Named>());
  const Ref<String> name = String::make(m, "a \"b\"\n");
  derived.as<Named>()->name = name;
  const Root<Node> root(m, m.make<Node>(nullptr, 7));
  m.collect();
  const Root<Node> empty;
  const Handle<Node> of_root = root;
  const Handle<Node> of_local = ring;
  const Ref<Node> ref = root;
  const Ref<Any> any = root;
  const Ref<Value> integer = Value::integer(-21);
  const Ref<Value> number = NanBox::box(1.5);
  const Ref<Value> outside = Value::pointer(&m);
  const Ref<Tagged<Node>> tagged = root;
  const StackSlot slot = ref;
  // ring => Node @ = {next = Node @ = {next = Node @, value = 2}, value = 1}
  // derived => Named @ = {next = null, value = 0, name = "a \"b\"\n" @}
  // root => Node @ = {next = null, value = 7}
  // empty => null
  // of_root => Node @ = {next = null, value = 7}
  // ref => Node @ = {next = null, value = 7}
  // any => Node @ = {next = null, value = 7}
  // tagged => Node @ = {next = null, value = 7}
  // slot => Node @ = {next = null, value = 7}
  // integer => -21
  // number => immediate 0x3ff9000000000000 (boxed 1.5)
  // outside => 0x* (outside the heap)
  // of_local->next->next->next->value => 2
  // *root => {next = null, value = 7}
  // ref.get() => Node @ = {next = null, value = 7}
  // $tessera(any)->value => 7
  // empty->value => error: *
  look();
  use(of_root, of_local, any, integer, number, outside, tagged, slot);
}

void containers(Mutator& m) {
  const Local<Node> node(m, m.make<Node>(nullptr, 5));
  const Local<Array<short>> shorts(m, m.make_array<short>(3, 4));
  const Local<Array<char>> large(m, m.make_array<char>(std::size_t{1} << 20, 'x'));
  const Local<Vector<Field<Node>>> nodes(m, m.make<Vector<Field<Node>>>());
  const Local<Vector<int>> none(m, m.make<Vector<int>>());
  const Local<HashMap<Field<String>, int>> hashed(m, m.make<HashMap<Field<String>, int>>());
  const Local<OrderedMap<int, int>> ordered(m, m.make<OrderedMap<int, int>>());
  const Local<Mixed> mixed(m, m.make<Mixed>());
  nodes->push_back(m, node);
  nodes->push_back(m, nullptr);
  hashed->put(m, "kept", 1);
  hashed->put(m, "erased", 2);
  hashed->erase("erased");
  for (const int key : {3, 1, 4, 2}) ordered->put(m, key, key * key);
  mixed->shared.store(node);
  mixed->plain.set_plain(3, 99);
  mixed->object.set_object(4, node);
  mixed->numbers.push_back(m, 8);
  m.collect();
  const auto in_hashed = hashed->begin();
  const auto in_ordered = ordered->begin();
  const auto past = ordered->end();
  const HashedText text("key");
  // shorts => Array of 3 @ = {4, 4, 4}
  // shorts[2] => 4
  // shorts[3] => error: *
  // large => Array of 1048576, "xxxx*"... @
  // large[1048575] => 120 'x'
  // nodes => Vector of 2 @ = {Node @ = {next = null, value = 5}, null}
  // nodes[0]->value => 5
  // nodes->size() => 2
  // none => Vector of 0 @
  // hashed => HashMap of 1 @ = {["kept" @] = 1}
  // ordered => OrderedMap of 4 @ = {[1] = 1, [2] = 4, [3] = 9, [4] = 16}
  // in_hashed => Entry = {key = "kept" @, value = 1}
  // in_ordered => Entry = {key = 1, value = 1}
  // past => end
  // text => "key"
  // mixed->shared => Node @ = {next = null, value = 5}
  // mixed->plain => Variant with tag 3 = {plain = 99}
  // mixed->object => Variant with tag 4 = {object = Node @ = {next = null, value = 5}}
  // mixed->numbers => Vector of 1 = {8}
  look();
  use(in_hashed, in_ordered, past, text);
}

void weak_references(Mutator& m) {
  const Local<String> key(m, String::make(m, "key"));
  const Local<String> value(m, String::make(m, "value"));
  const Local<Weak<String>> weak(m, Weak<String>::make(m, key));
  const Local<Soft<String>> soft(m, Soft<String>::make(m, key));
  Local<String> doomed(m, String::make(m, "doomed"));
  const Local<Weak<String>> cleared(m, Weak<String>::make(m, doomed));
  const Local<Ephemeron<String, String>> pair(m, Ephemeron<String, String>::make(m, key, value));
  const Local<WeakMap<String, String>> map(m, m.make<WeakMap<String, String>>());
  WeakMap<String, String>::put(m, map, key, value);
  WeakMap<String, String>::put(m, map, doomed, value);
  const Local<InternTable<String>> interned(m, m.make<InternTable<String>>());
  InternTable<String>::add(m, interned, 1, key);
  InternTable<String>::add(m, interned, 2, doomed);
  doomed = nullptr;
  m.collect();
  // weak => Weak @ = {object = "key" @}
  // soft => Soft @ = {object = "key" @}
  // cleared => Weak (cleared) @
  // pair => Ephemeron @ = {key = "key" @, value = "value" @}
  // interned => InternTable @ = {"key" @}
  // map => WeakMap @ = {["key" @] = "value" @}
  look();
}

void the_rest(Heap& heap, Mutator& m) {
  const std::array<std::size_t, 1> slots{8};
  const DynamicType& type = DynamicType::define({.name = "cell", .bytes = 16, .slots = slots});
  const Local<DynamicObject> cell(m, DynamicObject::make(m, type));
  const Local<Native<int>> native(m, m.make<Native<int>>(12));
  const Local<Array<char>> bytes(m, m.make_array<char>(10));
  const Pin pin(m, bytes);
  const NativeMemory memory(m, 100);
  const Heap::Subscription subscription;
  const OutOfMemory error("full");
  const RootCallback callback(m, [](const RootCallback::Visitor&) {});
  const ConditionVariable condition;
  const Mutex idle;
  Mutex mutex;
  const Lock lock(m, mutex);
  const NoMove no_move(m);
  cell->at<std::uint64_t>(0) = 6;
  cell->at(8) = native;
  // heap => *: Heap of 16 MiB under regional
  // m => *: Mutator with *
  // type => *: type cell of 16 bytes
  // cell => cell @ = {+0 = 6, +8 = Native @ = {value = 12}}
  // pin => Pin of 10 bytes at *
  // memory => NativeMemory of 100 bytes
  // subscription => Subscription (empty)
  // error => OutOfMemory "full"
  // callback => RootCallback
  // condition => ConditionVariable
  // idle => Mutex (free)
  // mutex => Mutex held by LWP *
  // lock => Lock of *
  // no_move => NoMove
  look();
  use(heap, idle, condition);
}

}  // namespace

int main() {
  for (const std::string collector : {"regional", "parallel", "concurrent"}) {
    Heap scanned(Options::parse("heap=16M,collector=" + collector));
    Heap precise(Options::parse("heap=16M,stacks=precise,collector=" + collector));
    {
      Mutator m(scanned);
      references(m);
      containers(m);
      if (collector == "regional") the_rest(scanned, m);
    }
    Mutator m(precise);
    weak_references(m);
  }
  Heap trapping(Options::parse("heap=16M,verify=stress"));
  Mutator m(trapping);
  m.poll();
  real_fault();
}
