// What a heap snapshot holds, and how its file is written.
#include <fcntl.h>
#include <seccomp.h>
#include <sys/resource.h>

#include <future>
#include <tessera/cleanup.hpp>
#include <tessera/dynamic.hpp>
#include <tessera/hash_map.hpp>
#include <tessera/string.hpp>
#include <tessera/weak.hpp>

#include "tests/runtime/telemetry/snapshot_file.hpp"

namespace tessera::test {

struct Ends {
  Field<Node> first;
  Field<Node> last;
  static constexpr auto fields = tessera::fields<Ends>(&Ends::first, &Ends::last);
};
struct Titled {
  Field<String> title;
  static constexpr auto fields = tessera::fields<Titled>(&Titled::title);
};
using ShelfIndex = HashMap<Field<String>, Field<Node>>;
struct Shelf : Titled {
  Ends ends;
  std::array<Field<Node>, 2> spares;
  Field<Array<Field<Node>>> rows;
  Field<ShelfIndex> index;
  static constexpr auto fields =
      tessera::extends<Shelf, Titled>(&Shelf::ends, &Shelf::spares, &Shelf::rows, &Shelf::index);
};

namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

const std::string node_name = "tessera::test::Node";

SnapshotFile snapshot_of(Mutator& m) {
  const Folder folder;
  m.write_snapshot(folder / "heap");
  return SnapshotFile(folder / "heap");
}

using Snapshot = CollectorTest;
INSTANTIATE_TEST_SUITE_P(Every, Snapshot,
                         testing::Values("regional", "parallel", "concurrent", "none"),
                         [](const auto& each) { return std::string(each.param); });

TEST_P(Snapshot, NamesTypesAndFields) {
  Heap heap(precise("verify=on"));
  Mutator m(heap);
  EXPECT_EQ(snapshot_of(m).objects.size(), 1U);
  const Root<Shelf> shelf(m, m.make<Shelf>());
  const Local<Node> list(m, make_list(m, 3));
  const Local<String> title(m, String::make(m, "tools"));
  const Local<Array<Field<Node>>> rows(m, m.make_array<Field<Node>>(100'000));
  shelf->title = title;
  shelf->ends.last = list;
  shelf->spares[1] = list;
  shelf->rows = rows;
  shelf->rows[99'999] = list;
  const Local<ShelfIndex> index(m, m.make<ShelfIndex>());
  ShelfIndex::put(m, index, "key", list);
  shelf->index = index;
  shake(m);

  const SnapshotFile file = snapshot_of(m);
  const SnapshotFile::Object& found = file.group("(Roots)")["[0]"];
  EXPECT_EQ(found.name, "tessera::test::Shelf");
  EXPECT_EQ(found.bytes, 8 + sizeof(Shelf));
  EXPECT_THAT(found.edge_names(), ElementsAre("ends.last", "index", "rows", "spares", "title"));
  EXPECT_EQ(found["title"].type, "string");
  EXPECT_EQ(found["title"].name, "tools");
  EXPECT_EQ(found["rows"].type, "array");
  EXPECT_THAT(found["rows"].name,
              testing::StartsWith("tessera::Array<tessera::Field<tessera::test::Node>"));
  EXPECT_EQ(&found["rows"]["[99999]"], &found["spares"]);
  EXPECT_EQ(found["index"]["table_"]["key_"].name, "key");
  EXPECT_THAT(found["index"]["table_"]["value"]["next"]["next"].edges, IsEmpty());
  EXPECT_EQ(file.count(node_name), 3U);
  EXPECT_EQ(file.objects.size(), 3 + 9U);  // The root and two groups, and no garbage.
}

TEST_P(Snapshot, NamesTheSlotsOfTypesThatAreDefinedAtRunTime) {
  Heap heap(precise());
  Mutator m(heap);
  constexpr std::array<std::size_t, 2> slots{16, 8};
  constexpr std::array<std::size_t, 2> element_slots{0, 8};
  constexpr std::array<std::string_view, 2> names{"meta", "owner"};
  constexpr std::array<std::string_view, 2> element_names{"k", "v"};
  Layout layout{"Table", 24, slots, 16, element_slots};
  const DynamicType& unnamed = DynamicType::define(layout);
  layout.slot_names = names;
  layout.element_slot_names = element_names;
  const Root<DynamicObject> table(m, DynamicObject::make(m, DynamicType::define(layout), 2));
  const Ref<DynamicObject> other = DynamicObject::make(m, unnamed, 2);
  table->at(16) = table->at(48) = other;
  other->at(8) = other->at(40) = table.get();
  other->at(16) = Value::integer(7);

  const SnapshotFile file = snapshot_of(m);
  const SnapshotFile::Object& found = file.group("(Roots)")["[0]"];
  EXPECT_THAT(found.edge_names(), ElementsAre("meta", "v"));
  EXPECT_THAT(found["meta"].edge_names(), ElementsAre("+8", "[1]"));
  layout.slot_names = std::span(names).first(1);
  EXPECT_TRUE(throws_naming<std::invalid_argument>("a name for each slot",
                                                   [&] { DynamicType::define(layout); }));
}

TEST_P(Snapshot, GroupsRootsByKindAndThread) {
  Heap heap(options());
  Mutator m(heap);
  const Root<String> root(m, String::make(m, "in a Root"));
  const Pin pin(m, m.make_array<char>(10));
  const std::vector<Ref<String>> scanned{String::make(m, "in a vector")};
  std::promise<std::string> ready;
  std::promise<void> done;
  std::thread other([&] {
    ::pthread_setname_np(::pthread_self(), "a \"worker\"");
    Mutator own(heap);
    const Local<String> local(own, String::make(own, "in a Local"));
    std::array<StackSlot, 1> listed{String::make(own, "in a callback")};
    const RootCallback callback(own, [&](const RootCallback::Visitor& visit) { visit(listed); });
    const Ref<String> word = String::make(own, "on a stack");
    ready.set_value(" of thread " + std::to_string(::gettid()) + ", a \"worker\")");
    own.blocking([&] { done.get_future().wait(); });
    EXPECT_EQ(word->view(), "on a stack");
  });
  const std::string thread = m.blocking([&] { return ready.get_future().get(); });
  const SnapshotFile file = snapshot_of(m);
  done.set_value();
  m.blocking([&] { other.join(); });

  const auto in = [&](const std::string& name) { return SnapshotFile::held_by(file.group(name)); };
  EXPECT_THAT(in("(Roots)"), ElementsAre("in a Root"));
  EXPECT_THAT(in("(Pins)"), ElementsAre("tessera::Array<char>"));
  EXPECT_THAT(in("(words in scanned memory)"), Contains("in a vector"));
  EXPECT_THAT(in("(Locals" + thread), ElementsAre("in a Local"));
  EXPECT_THAT(in("(root callbacks and generated frames" + thread), ElementsAre("in a callback"));
  EXPECT_THAT(in("(stack words" + thread), Contains("on a stack"));
  EXPECT_EQ(file.group("(Pins)").type, "synthetic");
}

TEST_P(Snapshot, HasAStackWordHoldOnlyWhatNothingElseLeadsTo) {
  Heap heap(options());
  Mutator m(heap);
  const Root<String> rooted(m, String::make(m, "rooted"));
  const Ref<String> again = rooted;
  // Each is made before what refers to it, so that its word is met first.
  const Ref<String> inner = String::make(m, "inner");
  const Ref<Titled> outer = m.make<Titled>(inner);
  const Ref<Node> ring = make_list(m, 2);
  const Ref<Node> other = ring->next;
  other->next = ring;

  const SnapshotFile file = snapshot_of(m);
  Lines strong;
  Lines weak;
  for (const auto& [name, to] : file.group("(stack words").edges)
    (name == "~(held anyway)" ? weak : strong).push_back(to->name);
  EXPECT_THAT(strong, UnorderedElementsAre("tessera::test::Titled", node_name));
  EXPECT_THAT(weak, UnorderedElementsAre("rooted", "inner", node_name));
  EXPECT_TRUE(again == rooted && outer->title == inner && other->next == ring);
}

TEST_P(Snapshot, FollowsWhatWeakEntriesHoldAndNoMore) {
  Heap heap(precise("young=8M"));
  Mutator m(heap);
  using Pair = Ephemeron<String, String>;
  const auto text = [&](std::string_view name) { return String::make(m, name); };
  const Root<String> key(m, text("key"));
  Local<String> second(m, text("second key"));
  Local<String> dead(m, text("dead key"));
  Local<String> value(m, text("end of the chain"));
  const Local<Pair> later(m, Pair::make(m, second, value));
  const Local<Pair> earlier(m, Pair::make(m, key, second));
  value = text("dead value");
  const Local<Pair> orphan(m, Pair::make(m, dead, value));
  const Local<Weak<String>> weak(m, Weak<String>::make(m, key));
  value = text("soft");
  const Local<Soft<String>> soft(m, Soft<String>::make(m, value));
  value = text("of a dead ephemeron");
  Pair::make(m, key, value);
  second = dead = value = nullptr;

  const SnapshotFile file = snapshot_of(m);
  const std::string under = "(value under this weak key)";
  EXPECT_EQ(file.group("(Roots)")["[0]"][under][under].name, "end of the chain");
  Lines edges;
  for (const auto& local : file.group("(Locals").edges) {
    for (const auto& [name, to] : local.second->edges) edges.push_back(name + ' ' + to->name);
  }
  EXPECT_THAT(edges, UnorderedElementsAre("~(referent) second key", "~(value) end of the chain",
                                          "~(referent) key", "~(value) second key",
                                          "~(referent) key", "(soft referent) soft"));
  EXPECT_EQ(file.count("dead key") + file.count("dead value") + file.count("of a dead ephemeron"),
            0U);
}

TEST(SnapshotFiles, HoldTheObjectsOfFinalizersThatAreDue) {
  Heap heap(Options::parse("heap=16M,stacks=precise,finalizers=manual"));
  Mutator m(heap);
  add_finalizer(m, make_list(m, 2), [](Mutator& /*own*/, Handle<Node> /*object*/) {});
  m.collect();
  EXPECT_EQ(snapshot_of(m).group("(finalizers that are due)")["[0]"]["next"].name, node_name);
}

TEST(SnapshotFiles, KeepAnyBytesAsText) {
  Heap heap(Options::parse("heap=16M,stacks=precise"));
  Mutator m(heap);
  const std::string marks("\"],\\\n\0\x1b\u00e9\U0001F600", 13);
  const Local<String> odd(m, String::make(m, marks));
  const Local<String> invalid(m, String::make(m, "a\xFF\xED\xA0\x80z\xC3"));
  const Local<String> long_one(m, String::make(m, std::string(127, 'x'), "\u00e9 and more"));
  const Local<DynamicObject> typed(m, DynamicObject::make(m, DynamicType::define({"\"\x80", 8})));
  const SnapshotFile file = snapshot_of(m);
  EXPECT_THAT(SnapshotFile::held_by(file.group("(Locals")),
              UnorderedElementsAre(marks, "a\uFFFD\uFFFD\uFFFD\uFFFDz\uFFFD", std::string(127, 'x'),
                                   "\"\uFFFD"));
}

void expect_whole_files_or_none() {
  const Folder folder;
  Heap heap(Options::parse("heap=16M"));
  Mutator m(heap);
  const Local<Node> list(m, make_list(m, 20'000));
  std::ofstream(folder / "heap") << "earlier";
  ::umask(0);
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  // The first stops the walk's temporary file, and the second the snapshot itself.
  for (const rlim_t bytes : {1000U, 400'000U}) {
    const rlimit low{bytes, limit.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &low);
    EXPECT_TRUE(throws_naming<std::system_error>("heap: File too large",
                                                 [&] { m.write_snapshot(folder / "heap"); }));
    ::setrlimit(RLIMIT_FSIZE, &limit);
    EXPECT_THAT(folder.names(), ElementsAre("heap"));
    EXPECT_EQ(text_of(folder / "heap"), "earlier");
    shake(m);
  }
  m.write_snapshot(folder / "heap");
  EXPECT_THAT(folder.names(), ElementsAre("heap"));
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(folder / "heap").permissions(),
            perms::owner_read | perms::owner_write);
  EXPECT_EQ(SnapshotFile(folder / "heap").count(node_name), 20'000U);
}

TEST(SnapshotFiles, AreTheOwnersAloneAndWholeOrAbsent) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  in_new_process(expect_whole_files_or_none);
}

TEST(SnapshotFiles, AreSoWhereAFileMustHaveAName) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  in_new_process([] {
    scmp_filter_ctx rules = ::seccomp_init(SCMP_ACT_ALLOW);
    const scmp_arg_cmp nameless{2, SCMP_CMP_MASKED_EQ, O_TMPFILE, O_TMPFILE};
    ASSERT_EQ(
        ::seccomp_rule_add_array(rules, SCMP_ACT_ERRNO(EOPNOTSUPP), SCMP_SYS(openat), 1, &nameless),
        0);
    ASSERT_EQ(::seccomp_load(rules), 0);
    ::seccomp_release(rules);
    expect_whole_files_or_none();
  });
}

TEST(SnapshotFiles, ReplaceNothingButARegularFile) {
  const Folder folder;
  Heap heap(Options::parse("heap=16M"));
  Mutator m(heap);
  std::filesystem::create_symlink("elsewhere", folder / "link");
  const auto refused = [&](const std::string& path, std::string_view cause) {
    return throws_naming<std::system_error>(cause, [&] { m.write_snapshot(path); });
  };
  EXPECT_TRUE(refused(folder / "link", "not a regular file"));
  EXPECT_TRUE(refused(folder / "", "Is a directory"));
  EXPECT_TRUE(refused(folder / "absent/heap", "absent/heap: No such file"));
  EXPECT_TRUE(refused("", "Invalid argument"));
  EXPECT_THAT(folder.names(), ElementsAre("link"));
  EXPECT_EQ(heap.statistics().pauses, 0U);
}

/// Returns the error's message.
std::string fill_with_chunks(Mutator& m) {
  try {
    for (Local<Array<Field<Any>>> list(m);;) {
      const Ref<Array<Field<Any>>> next = m.make_array<Field<Any>>(500);
      next[0] = list.get();
      list = next;
    }
  } catch (const OutOfMemory& error) {
    return error.what();
  }
}

TEST_P(Snapshot, IsWrittenOnceWhenTheHeapIsFull) {
  const Folder folder;
  Heap heap(precise("heap=4M,oom-snapshot=" + folder / "oom-%p"));
  Mutator m(heap);
  EXPECT_THROW(m.make_array<char>(5 * mib), OutOfMemory);
  EXPECT_THAT(folder.names(), IsEmpty());

  const std::string path = folder / ("oom-" + std::to_string(::getpid()));
  EXPECT_THAT(fill_with_chunks(m), HasSubstr("(wrote " + path + ")"));
  std::size_t bytes = 0;
  for (const SnapshotFile::Object& object : SnapshotFile(path).objects) bytes += object.bytes;
  EXPECT_GT(bytes, 3 * mib);
  std::filesystem::remove(path);
  EXPECT_THAT(fill_with_chunks(m), Not(HasSubstr("wrote")));
  EXPECT_THAT(folder.names(), IsEmpty());
}

TEST(SnapshotFiles, OneThatCannotBeWrittenLeavesTheErrorOutOfMemory) {
  const Folder folder;
  Heap heap(Options::parse("heap=4M,oom-snapshot=" + folder / "absent/heap"));
  Mutator m(heap);
  EXPECT_THAT(fill_with_chunks(m), HasSubstr("(no snapshot: tessera: cannot write"));
  EXPECT_TRUE(throws_naming<OptionError>("off, on or a path",
                                         [] { Options::parse("oom-snapshot=stdout"); }));
}

}  // namespace
}  // namespace tessera::test
