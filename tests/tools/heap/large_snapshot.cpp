// large_snapshot list|graph OBJECTS LEAKED: prints a snapshot for measuring `tessera heap`.
//
// A list is of 16-byte objects, which leave the least memory to work in. A graph is a binary tree
// of 32-byte objects, each of which also refers to a random one. Neighbours are far apart in the
// file. Beside either is a map of LEAKED sessions.
#include <cstdio>
#include <initializer_list>
#include <numeric>
#include <string>

#include "tests/tools/heap/format.hpp"

namespace {

using namespace tessera::test;
using Number = std::uint64_t;

enum Name : Number {
  none,
  globals,
  server,
  hash_map,
  table_type,
  session,
  node,
  data,
  sessions,
  table,
  next
};

class Printer {
 public:
  ~Printer() { flush(); }

  void text(const std::string& text) {
    out_ += text;
    separator_ = "";
  }
  void object(NodeType type, Name name, Number size, Number edges) {
    record({static_cast<Number>(type), name, 2 * objects_++ + 1, size, edges});
  }
  void edge(EdgeType type, Number name, Number to) {
    record({static_cast<Number>(type), name, to * node_width});
  }

 private:
  void record(std::initializer_list<Number> numbers) {
    for (const Number number : numbers) {
      out_.append(separator_).append(std::to_string(number));
      separator_ = ",";
    }
    out_ += '\n';
    if (out_.size() > BUFSIZ) flush();
  }
  void flush() {
    std::fwrite(out_.data(), 1, out_.size(), stdout);
    out_.clear();
  }

  std::string out_;
  const char* separator_ = "";
  Number objects_ = 0;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) return std::fputs("usage: large_snapshot list|graph OBJECTS LEAKED\n", stderr), 2;
  const bool is_list = std::string(argv[1]) == "list";
  const Number objects = std::stoull(argv[2]);
  const Number leaked = std::stoull(argv[3]);
  const Number edges_each = is_list ? 1 : 3;
  constexpr Number first_session = 5;
  const Number first = first_session + leaked;

  // The object at place i in the file is the (i * stride)th of the structure.
  Number stride = objects * 618 / 1000;
  while (std::gcd(stride, objects) != 1) ++stride;
  Number inverse = 1;
  while (inverse * stride % objects != 1) ++inverse;

  Printer out;
  out.text(snapshot_header(first + objects, first_session + leaked + objects * edges_each));
  out.object(NodeType::synthetic, none, 0, 1);
  out.object(NodeType::synthetic, globals, 0, 1);
  out.object(NodeType::object, server, 24, 2);
  out.object(NodeType::object, hash_map, 24, 1);
  out.object(NodeType::object, table_type, 16 + 32 * leaked, leaked);
  for (Number i = 0; i < leaked; ++i) out.object(NodeType::object, session, 64, 0);
  for (Number i = 0; i < objects; ++i)
    out.object(NodeType::object, node, 8 + 8 * edges_each, edges_each);

  out.text("],\n\"edges\":[");
  out.edge(EdgeType::element, 0, 1);
  out.edge(EdgeType::element, 0, 2);
  out.edge(EdgeType::property, data, first);
  out.edge(EdgeType::property, sessions, 3);
  out.edge(EdgeType::property, table, 4);
  for (Number i = 0; i < leaked; ++i) out.edge(EdgeType::element, i, first_session + i);
  Number random = 1;
  for (Number i = 0; i < objects; ++i) {
    const auto link = [&](Number to) {
      out.edge(EdgeType::property, next, first + to % objects * inverse % objects);
    };
    const Number own = i * stride % objects;
    link(is_list ? own + 1 : 2 * own + 1);
    if (is_list) continue;
    link(2 * own + 2);
    random = random * 6364136223846793005U + 1442695040888963407U;
    link(random >> 32);
  }
  out.text(R"(],
"strings":["","Globals","Server","HashMap","Array<Entry>","Session","Node","data","sessions","table","next"]}
)");
}
