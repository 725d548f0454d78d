// Reads a .heapsnapshot file by its own header.
#pragma once

#include <map>
#include <nlohmann/json.hpp>

#include "tests/runtime/telemetry/files.hpp"

namespace tessera::test {

class SnapshotFile {
 public:
  struct Object {
    std::string type;
    std::string name;
    std::size_t bytes = 0;
    /// By name or "[index]", with "~" before that of a weak one.
    std::multimap<std::string, const Object*> edges;

    [[nodiscard]] const Object& operator[](const std::string& edge) const {
      if (edges.count(edge) != 1) throw std::out_of_range(name + " has no one edge " + edge);
      return *edges.find(edge)->second;
    }
    [[nodiscard]] Lines edge_names() const {
      Lines names;
      for (const auto& edge : edges) names.push_back(edge.first);
      return names;
    }
  };

  explicit SnapshotFile(const std::string& path) {
    const auto file = nlohmann::json::parse(text_of(path));
    const auto& meta = file["snapshot"]["meta"];
    const auto strings = file["strings"].get<Lines>();
    const auto nodes = file["nodes"].get<std::vector<std::size_t>>();
    const auto edges = file["edges"].get<std::vector<std::size_t>>();
    const auto node_types = meta["node_types"][0].get<Lines>();
    const auto edge_types = meta["edge_types"][0].get<Lines>();
    const std::size_t width = meta["node_fields"].size();
    objects.resize(file["snapshot"]["node_count"]);
    EXPECT_EQ(nodes.size(), objects.size() * width);
    EXPECT_EQ(edges.size(), 3 * file["snapshot"]["edge_count"].get<std::size_t>());
    std::size_t edge = 0;
    for (std::size_t i = 0; i < objects.size(); ++i) {
      const auto field = [&](std::size_t at) { return nodes.at(i * width + at); };
      objects[i] = {node_types.at(field(0)), strings.at(field(1)), field(3), {}};
      for (std::size_t count = field(4); count != 0; --count, edge += 3) {
        const std::string& type = edge_types.at(edges.at(edge));
        const std::string name = type == "element" ? '[' + std::to_string(edges[edge + 1]) + ']'
                                                   : strings.at(edges[edge + 1]);
        objects[i].edges.emplace(type == "weak" ? '~' + name : name,
                                 &objects.at(edges[edge + 2] / width));
      }
    }
    EXPECT_EQ(edge, edges.size());
  }

  /// The first group of roots whose name begins so.
  [[nodiscard]] const Object& group(const std::string& start) const {
    for (const auto& edge : objects.front().edges) {
      if (edge.second->name.starts_with(start)) return *edge.second;
    }
    throw std::out_of_range("no roots are called " + start);
  }
  [[nodiscard]] std::size_t count(const std::string& name) const {
    return static_cast<std::size_t>(std::ranges::count(objects, name, &Object::name));
  }
  /// The names of what an object refers to.
  static Lines held_by(const Object& object) {
    Lines names;
    for (const auto& edge : object.edges) names.push_back(edge.second->name);
    return names;
  }

  std::vector<Object> objects;
};

}  // namespace tessera::test
