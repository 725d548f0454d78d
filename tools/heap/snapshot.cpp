#include "tools/heap/snapshot.hpp"

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <stdexcept>

#include "tools/files/json.hpp"
#include "tools/heap/json_stream.hpp"

namespace tessera::leaks {
namespace {

using Words = std::vector<std::string>;

constexpr std::uint64_t most_objects = no_index - 1;
constexpr std::uint64_t most_edges = no_index - 1;
constexpr std::uint32_t most_strings = Tagged<EdgeKind>::most;
/// Only names are needed, and a longer string is some object's contents.
constexpr std::size_t longest_name_bytes = 1024;
constexpr std::size_t longest_header_bytes = std::size_t{1} << 20;

std::uint64_t leading_number(std::string_view text) {
  std::uint64_t value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

ObjectKind object_kind(std::string_view type) {
  if (type == "object" || type == "native") return ObjectKind::object;
  if (type == "array") return ObjectKind::array;
  if (type == "hidden") return ObjectKind::hidden;
  if (type == "closure") return ObjectKind::closure;
  return type == "synthetic" ? ObjectKind::roots : ObjectKind::nameless;
}

EdgeKind edge_kind(std::string_view type) {
  if (type == "element" || type == "hidden") return EdgeKind::indexed;
  if (type == "shortcut") return EdgeKind::shortcut;
  return type == "weak" ? EdgeKind::weak : EdgeKind::named;
}

/// The header says which numbers make an object or an edge. They differ between versions of V8.
struct Header {
  Words node_fields;
  Words edge_fields;
  Words node_types;
  Words edge_types;
  std::uint64_t node_count = 0;
  std::uint64_t edge_count = 0;

  explicit Header(std::string_view json) {
    files::for_each_scalar(json, [this](const files::JsonScalar& scalar) {
      const auto& [path, arrays, text] = scalar;
      if (path == ".meta.node_fields") node_fields.emplace_back(text);
      if (path == ".meta.edge_fields") edge_fields.emplace_back(text);
      if (path == ".meta.node_types" && arrays == 2) node_types.emplace_back(text);
      if (path == ".meta.edge_types" && arrays == 2) edge_types.emplace_back(text);
      if (path == ".node_count") node_count = leading_number(text);
      if (path == ".edge_count") edge_count = leading_number(text);
    });
  }
};

class Parser {
 public:
  Parser(const std::string& path, ProgressBar& progress)
      : name_(files::name_of(path)), in_(path), progress_(progress) {}

  Snapshot parse() && {
    if (in_.is_at_end()) refuse("is empty");
    if (!in_.take('{')) refuse(not_a_snapshot);
    do {
      const std::string key(in_.string(longest_name_bytes));
      in_.expect(':');
      read_member(key);
    } while (in_.take(','));
    in_.expect('}');
    if (!header_) refuse(not_a_snapshot);
    if (!in_.is_at_end()) in_.fail("there is more after the end");
    check();
    return std::move(snapshot_);
  }

 private:
  static constexpr std::string_view not_a_snapshot =
      "is not a heap snapshot: it must be in the .heapsnapshot format of Chrome's DevTools, plain "
      "or "
      "gzip";

  [[noreturn]] void refuse(std::string_view why) const {
    throw std::runtime_error(name_ + " " + std::string(why));
  }

  void read_member(const std::string& key) {
    if (key == "snapshot" && !header_) return read_header();
    if (key == "strings") return read_strings();
    if (key != "nodes" && key != "edges") {
      in_.value(0);
      return;
    }
    if (!header_)
      refuse("has its \"" + key + "\" before its \"snapshot\" header, or has no header");
    key == "nodes" ? read_nodes() : read_edges();
  }

  void read_header() {
    header_.emplace(in_.value(longest_header_bytes));
    if (header_->node_fields.empty() && !in_.is_at_end()) refuse(not_a_snapshot);
    if (header_->node_count > most_objects || header_->edge_count > most_edges) {
      refuse("has more than " + std::to_string(most_objects) + " objects or references");
    }
    snapshot_.node_types = header_->node_types;
  }

  [[nodiscard]] std::size_t place_of(const Words& fields, const std::string& field) const {
    const auto found = std::ranges::find(fields, field);
    if (found == fields.end()) refuse("is damaged: its header has no field \"" + field + "\"");
    return static_cast<std::size_t>(found - fields.begin());
  }

  template <class Visit>
  void read_records(std::size_t width, Visit visit) {
    constexpr std::uint64_t records_per_tick = 1 << 16;
    std::vector<std::uint64_t> record(width);
    in_.expect('[');
    if (in_.take(']')) return;
    std::uint64_t count = 0;
    do {
      if (count++ % records_per_tick == 0) progress_.show(Step::reading, in_.share_read());
      record[0] = in_.number();
      for (std::size_t i = 1; i < width; ++i) {
        if (!in_.take(',')) in_.fail("a record is too short");
        record[i] = in_.number();
      }
      visit(record);
    } while (in_.take(','));
    in_.expect(']');
  }

  std::uint32_t use_string(std::uint64_t number) {
    if (number >= most_strings) in_.fail("a name's number is too large");
    strings_needed_ = std::max(strings_needed_, number + 1);
    return static_cast<std::uint32_t>(number);
  }

  void read_nodes() {
    const Words& fields = header_->node_fields;
    const std::size_t type = place_of(fields, "type");
    const std::size_t name = place_of(fields, "name");
    const std::size_t id = place_of(fields, "id");
    const std::size_t size = place_of(fields, "self_size");
    const std::size_t edges = place_of(fields, "edge_count");
    std::vector<ObjectKind> kinds;
    for (const std::string& each : header_->node_types) kinds.push_back(object_kind(each));
    read_records(fields.size(), [&](const std::vector<std::uint64_t>& node) {
      constexpr std::uint64_t most_bytes = std::uint64_t{1} << 56;
      if (node[type] >= kinds.size()) in_.fail("an object's type is not in the header");
      if (node[edges] > most_edges) in_.fail("an object has too many references");
      if (node[size] > most_bytes - bytes_) in_.fail("an object is larger than any heap");
      const ObjectKind kind = kinds[node[type]];
      snapshot_.types.push(
          Tagged(kind == ObjectKind::nameless ? node[type] : use_string(node[name]), kind));
      snapshot_.ids.push(node[id]);
      snapshot_.sizes.push(node[size]);
      snapshot_.edge_counts.push(static_cast<std::uint32_t>(node[edges]));
      bytes_ += node[size];
      edges_needed_ += node[edges];
    });
  }

  void read_edges() {
    const Words& fields = header_->edge_fields;
    const std::size_t type = place_of(fields, "type");
    const std::size_t name = place_of(fields, "name_or_index");
    const std::size_t to = place_of(fields, "to_node");
    const std::size_t node_width = header_->node_fields.size();
    std::vector<EdgeKind> kinds;
    for (const std::string& each : header_->edge_types) kinds.push_back(edge_kind(each));
    read_records(fields.size(), [&](const std::vector<std::uint64_t>& edge) {
      if (edge[type] >= kinds.size()) in_.fail("a reference's type is not in the header");
      const std::uint64_t target = edge[to] / node_width;
      if (edge[to] % node_width != 0 || target >= header_->node_count) {
        in_.fail("a reference leads to no object");
      }
      const EdgeKind kind = kinds[edge[type]];
      const bool has_name = kind == EdgeKind::named || kind == EdgeKind::shortcut;
      snapshot_.edges.push({static_cast<Index>(target),
                            Tagged(has_name ? use_string(edge[name]) : edge[name], kind)});
    });
  }

  void read_strings() {
    constexpr std::string_view weak_pair = ") pair in WeakMap (table @";
    constexpr std::uint32_t strings_per_tick = 1 << 14;
    in_.expect('[');
    if (in_.take(']')) return;
    do {
      if (strings_ % strings_per_tick == 0) progress_.show(Step::reading, in_.share_read());
      if (strings_ == most_strings)
        refuse("has more than " + std::to_string(most_strings) + " strings");
      const std::string_view text = in_.string(longest_name_bytes);
      for (const char byte : text) snapshot_.strings.push(byte == '\n' ? ' ' : byte);
      snapshot_.strings.push('\n');
      if (const std::size_t at = text.find(weak_pair); at != std::string_view::npos) {
        snapshot_.weak_tables[strings_] = leading_number(text.substr(at + weak_pair.size()));
      }
      ++strings_;
    } while (in_.take(','));
    in_.expect(']');
  }

  void check() const {
    const auto expect = [this](std::uint64_t found, std::uint64_t wanted, const std::string& what) {
      if (found == wanted) return;
      refuse("is damaged: it has " + std::to_string(found) + " " + what + " and should have " +
             std::to_string(wanted));
    };
    expect(snapshot_.sizes.size(), header_->node_count, "objects");
    expect(snapshot_.edges.size(), header_->edge_count, "references");
    expect(snapshot_.edges.size(), edges_needed_, "references");
    expect(strings_, std::max<std::uint64_t>(strings_, strings_needed_), "strings");
    if (snapshot_.size() == 0) refuse("has no objects, not even a root");
  }

  std::string name_;
  JsonStream in_;
  ProgressBar& progress_;
  std::optional<Header> header_;
  Snapshot snapshot_;
  std::uint64_t bytes_ = 0;
  std::uint64_t edges_needed_ = 0;
  std::uint64_t strings_needed_ = 0;
  std::uint32_t strings_ = 0;
};

}  // namespace

Snapshot Snapshot::read(const std::string& path, ProgressBar& progress) {
  return Parser(path, progress).parse();
}

void Snapshot::for_each_string(
    const std::function<void(std::uint32_t, std::string_view)>& visit) const {
  auto byte_at = strings.reader();
  std::string text;
  std::uint32_t number = 0;
  for (std::uint64_t at = 0; at < strings.size(); ++at) {
    if (const char byte = byte_at[at]; byte != '\n') {
      text += byte;
    } else {
      visit(number++, text);
      text.clear();
    }
  }
}

std::string unescaped(std::string_view written) {
  // One that was cut short inside an escape stays as it is written.
  std::string text(written);
  if (written.find('\\') != std::string_view::npos) {
    files::for_each_scalar('"' + text + '"',
                           [&](const files::JsonScalar& each) { text = each.text; });
  }
  return text;
}

}  // namespace tessera::leaks
