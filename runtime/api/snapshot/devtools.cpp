// The file has a header, then flat lists of numbers for the nodes and the edges, then the strings.
// The nodes are the root, a node for each group of roots, and the objects. The strings are the
// names, and then the text of each String.
#include "runtime/api/snapshot/devtools.hpp"

#include <charconv>
#include <filesystem>

#include "os/read_file.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::runtime::snapshot {
namespace {

/// Some readers insist on the fields and types that V8 lists, used or not.
constexpr std::string_view meta =
    R"({"node_fields":["type","name","id","self_size","edge_count","trace_node_id",)"
    R"("detachedness"],"node_types":[["hidden","array","string","object","code","closure",)"
    R"("regexp","number","native","synthetic","concatenated string","sliced string","symbol",)"
    R"("bigint","object shape"],"string","number","number","number","number","number"],)"
    R"("edge_fields":["type","name_or_index","to_node"],"edge_types":[["context","element",)"
    R"("property","internal","hidden","shortcut","weak"],"string_or_number","node"],)"
    R"("trace_function_info_fields":["function_id","name","script_name","script_id","line",)"
    R"("column"],"trace_node_fields":["id","function_info_index","count","size","children"],)"
    R"("sample_fields":["timestamp_us","last_assigned_id"],)"
    R"("location_fields":["object_index","script_id","line","column"]})";
constexpr std::size_t node_fields = 7;

std::string_view words_for(RootGroup::Kind kind) {
  constexpr auto words = std::to_array<std::string_view>(
      {"Roots", "Pins", "roots in generated code", "words in scanned memory", "Locals",
       "root callbacks and generated frames", "stack words", "finalizers that are due"});
  return words[static_cast<std::size_t>(kind)];
}

/// Such as "(Locals of thread 4711, worker)". A thread that has ended since has only its id.
std::string name_of(const HeapWalk::Roots& group, const os::FileReader& reader) {
  std::string name = "(" + std::string(words_for(group.kind));
  if (group.thread != 0) {
    const std::string id = std::to_string(group.thread);
    std::string title = reader.read("/proc/self/task/" + id + "/comm");
    if (title.ends_with('\n')) title.pop_back();
    name += " of thread " + id + (title.empty() ? "" : ", " + title);
  }
  return name + ")";
}

std::size_t edges_of(const HeapWalk::Roots& group) {
  return group.objects.size() + group.held_anyway.size();
}

class Writer {
 public:
  Writer(const Found& found, Recording& recording, os::PrivateFile& file)
      : objects_(found.objects), groups_(found.roots), recording_(recording), file_(file) {
    std::size_t count = 1 + groups_.size();
    before_word_.resize(found.places / PlaceSet::word_bits);
    for (std::size_t word = 0; word < before_word_.size(); ++word) {
      before_word_[word] = count;
      count += static_cast<unsigned>(std::popcount(objects_.word(word)));
    }
  }

  void write() {
    std::size_t edges = groups_.size() + recording_.edges();
    for (const HeapWalk::Roots& group : groups_) edges += edges_of(group);
    text::append(out_, R"({"snapshot":{"meta":)", meta, R"(,"node_count":)",
                 1 + groups_.size() + recording_.nodes(), R"(,"edge_count":)", edges,
                 R"(,"trace_function_count":0})");
    write_nodes();
    write_edges();
    out_ +=
        ",\n\"trace_function_infos\":[],\n\"trace_tree\":[],\n\"samples\":[],\n\"locations\":[]";
    write_strings();
    out_ += "}\n";
    file_.append(out_);
  }

 private:
  static constexpr std::size_t bytes_per_write = 256 * kib;

  void begin_list(std::string_view key) {
    text::append(out_, ",\n\"", key, "\":[");
    is_first_ = true;
  }
  void begin_item() {
    if (out_.size() >= bytes_per_write) {
      file_.append(out_);
      out_.clear();
    }
    if (!std::exchange(is_first_, false)) out_ += ',';
  }
  template <class... Numbers>
  void put_record(Numbers... numbers) {
    constexpr std::size_t most_digits = 20;
    std::array<char, sizeof...(numbers) * (most_digits + 1)> line;  // NOLINT(*-member-init)
    char* end = line.data();
    for (const std::uint64_t number : {static_cast<std::uint64_t>(numbers)...}) {
      end = std::to_chars(end, end + most_digits, number).ptr;
      *end++ = ',';
    }
    end[-1] = '\n';
    begin_item();
    out_.append(line.data(), static_cast<std::size_t>(end - line.data()));
  }
  /// V8 gives odd ids to the objects of its heap.
  void put_node(NodeType type, std::size_t name, std::size_t bytes, std::size_t edges) {
    put_record(type, name, 2 * nodes_++ + 1, bytes, edges, 0, 0);
  }
  void put_edge(EdgeType type, std::size_t name_or_index, std::size_t node) {
    put_record(type, name_or_index, node * node_fields);
  }
  void put_string(std::string_view bytes) {
    begin_item();
    text::append(out_, "\"", text::InJson{bytes}, "\"\n");
  }
  [[nodiscard]] std::size_t node_at(Place place) const {
    return before_word_[index(place) / PlaceSet::word_bits] + objects_.before_in_word(place);
  }

  void write_nodes() {
    Names& names = recording_.names;
    begin_list("nodes");
    put_node(NodeType::synthetic, names.number_of(""), 0, groups_.size());
    const os::FileReader reader;
    for (const HeapWalk::Roots& group : groups_) {
      put_node(NodeType::synthetic, names.number_of(name_of(group, reader)), 0, edges_of(group));
    }
    held_anyway_ = names.number_of("(held anyway)");
    std::size_t next_text = names.all().size();
    recording_.replay([](const Recording::Edge& /*edge*/) {},
                      [&](const Recording::Node& node) {
                        put_node(node.type, node.type == NodeType::string ? next_text++ : node.name,
                                 node.bytes, node.edges);
                      });
    has_texts_ = next_text != names.all().size();
    out_ += ']';
  }

  void write_edges() {
    begin_list("edges");
    for (std::size_t i = 1; i <= groups_.size(); ++i) put_edge(EdgeType::element, i, i);
    for (const HeapWalk::Roots& group : groups_) {
      for (std::size_t i = 0; i < group.objects.size(); ++i)
        put_edge(EdgeType::element, i, node_at(group.objects[i]));
      for (const Place place : group.held_anyway)
        put_edge(EdgeType::weak, held_anyway_, node_at(place));
    }
    recording_.replay(
        [&](const Recording::Edge& edge) {
          put_edge(edge.type, edge.name_or_index, node_at(edge.to));
        },
        [](const Recording::Node& /*node*/) {});
    out_ += ']';
  }

  void write_strings() {
    begin_list("strings");
    for (const std::string_view name : recording_.names.all()) put_string(name);
    if (has_texts_) {
      recording_.replay([](const Recording::Edge& /*edge*/) {},
                        [&](const Recording::Node& node) {
                          if (node.type == NodeType::string) put_string(node.text);
                        });
    }
    out_ += ']';
  }

  const PlaceSet& objects_;
  const std::span<const HeapWalk::Roots> groups_;
  Recording& recording_;
  os::PrivateFile& file_;
  os::Vector<std::size_t> before_word_;  ///< How many nodes come before each word of places.
  std::string out_;
  std::size_t nodes_ = 0;
  std::size_t held_anyway_ = 0;  ///< The name of such an edge.
  bool is_first_ = true;
  bool has_texts_ = false;
};

}  // namespace

void write_for_devtools(const Found& found, Recording& recording, os::PrivateFile& file) {
  const os::MayFail may_fail;
  Writer(found, recording, file).write();
}

}  // namespace tessera::runtime::snapshot
