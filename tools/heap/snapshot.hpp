// A heap snapshot in the format of Chrome's DevTools, as columns on disk.
#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "tools/heap/progress.hpp"
#include "tools/heap/storage.hpp"

namespace tessera::leaks {

/// An object's place in the file. The root is the first.
using Index = std::uint32_t;
inline constexpr Index no_index = std::numeric_limits<Index>::max();

/// A number of one of the snapshot's strings, or some other number, and what it means.
template <class Kind>
class Tagged {
  static constexpr unsigned number_bits = 29;

 public:
  static constexpr std::uint32_t most = (std::uint32_t{1} << number_bits) - 1;

  Tagged() = default;
  /// A larger number than `most` is cut to that.
  Tagged(std::uint64_t number, Kind kind)
      : bits_(static_cast<std::uint32_t>(kind) << number_bits |
              (number < most ? static_cast<std::uint32_t>(number) : most)) {}

  [[nodiscard]] std::uint32_t number() const { return bits_ & most; }
  [[nodiscard]] Kind kind() const { return static_cast<Kind>(bits_ >> number_bits); }
  [[nodiscard]] std::uint32_t bits() const { return bits_; }

 private:
  std::uint32_t bits_ = 0;
};

enum class ObjectKind : std::uint32_t {
  object,
  array,
  hidden,
  closure,
  roots,
  /// A string, say, whose name is its contents. Its number is one of `Snapshot::node_types`.
  nameless
};
enum class EdgeKind : std::uint32_t { indexed, named, shortcut, weak };

struct Edge {
  Index target;
  Tagged<EdgeKind> name;
};

struct Snapshot {
  // For each object.
  Column<std::uint32_t> edge_counts;
  Column<Tagged<ObjectKind>> types;
  Column<std::uint64_t> sizes;
  Column<std::uint64_t> ids;
  /// Those of the first object, then those of the second, and so on.
  Column<Edge> edges;
  /// As they are written in the file, each followed by a newline.
  Column<char> strings;
  std::vector<std::string> node_types;
  /// V8 gives a WeakMap's value an edge from its key and one from the table, under one name. This
  /// has the table's id for each such name.
  std::unordered_map<std::uint32_t, std::uint64_t> weak_tables;

  /// Throws if the file is no snapshot, or is damaged.
  static Snapshot read(const std::string& path, ProgressBar& progress);

  [[nodiscard]] Index size() const { return static_cast<Index>(sizes.size()); }

  /// Calls `visit(source, edge)` for each edge that keeps its target alive, in order of sources.
  template <class Visit>
  void for_each_strong_edge(Visit visit) const {
    auto count_of = edge_counts.reader();
    auto id_of = ids.reader();
    auto edge_at = edges.reader();
    std::uint64_t at = 0;
    for (Index source = 0; source < size(); ++source) {
      for (const std::uint64_t end = at + count_of[source]; at < end; ++at) {
        const Edge edge = edge_at[at];
        // Other shortcuts only repeat a longer path.
        if (edge.name.kind() == EdgeKind::weak ||
            (edge.name.kind() == EdgeKind::shortcut && source != 0))
          continue;
        if (!weak_tables.empty() && edge.name.kind() == EdgeKind::named) {
          const auto table = weak_tables.find(edge.name.number());
          if (table != weak_tables.end() && table->second == id_of[source]) continue;
        }
        visit(source, edge);
      }
    }
  }

  /// Calls `visit(number, text)` for each string, as it is written.
  void for_each_string(const std::function<void(std::uint32_t, std::string_view)>& visit) const;
};

/// The characters of a string that is written like this.
std::string unescaped(std::string_view written);

}  // namespace tessera::leaks
