// Runs `tessera heap` on snapshots that a test makes up.
#pragma once

#include <unistd.h>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/tools/heap/format.hpp"
#include "tests/tools/run_tessera.hpp"

namespace tessera::test {

/// An object's number is also its id. The root is 0, and `globals` is a group of roots.
class MadeHeap {
 public:
  static constexpr std::size_t globals = 1;

  MadeHeap() {
    add("", 0, NodeType::synthetic);
    link(0, add("Globals", 0, NodeType::synthetic));
  }

  std::size_t add(const std::string& name, std::size_t size, NodeType type = NodeType::object) {
    nodes_.push_back({type, number_of(name), size});
    return nodes_.size() - 1;
  }
  /// Without a name, it is an element.
  void link(std::size_t from, std::size_t to, const std::string& name = "",
            EdgeType type = EdgeType::property) {
    Object& node = nodes_[from];
    if (name.empty()) type = EdgeType::element;
    node.edges += numbers({static_cast<std::size_t>(type),
                           name.empty() ? node.count : number_of(name), to * node_width});
    ++node.count;
    ++edges_;
  }
  /// Adds an object that `owner` refers to.
  std::size_t hang(std::size_t owner, const std::string& field, const std::string& type,
                   std::size_t size) {
    const std::size_t object = add(type, size);
    link(owner, object, field);
    return object;
  }
  /// Adds a map of 24 bytes, whose table has 16 for each of its entries. Returns the map.
  std::size_t hang_map(std::size_t owner, const std::string& field, std::size_t entries,
                       const std::string& type, std::size_t entry_size = 48) {
    const std::size_t map = hang(owner, field, "HashMap", 24);
    const std::size_t table = hang(map, "table", "tessera::Array<Entry>", 16 * entries);
    for (std::size_t i = 0; i < entries; ++i) hang(table, "", type, entry_size);
    return map;
  }

  [[nodiscard]] std::string text() const {
    std::string nodes;
    std::string edges;
    for (std::size_t id = 0; id < nodes_.size(); ++id) {
      const Object& node = nodes_[id];
      nodes += numbers({static_cast<std::size_t>(node.type), node.name, id, node.size, node.count});
      edges += node.edges;
    }
    return snapshot_header(nodes_.size(), edges_) + nodes.substr(1) + "],\n\"edges\":[" +
           edges.substr(1) + "],\n\"samples\":[[1,{\"a\":\"]\"}]],\n\"strings\":" +
           nlohmann::json(strings_).dump(-1, ' ', true) + "}";
  }

 private:
  struct Object {
    NodeType type;
    std::size_t name;
    std::size_t size;
    std::size_t count = 0;
    std::string edges{};
  };

  static std::string numbers(std::initializer_list<std::size_t> all) {
    std::string text;
    for (const std::size_t each : all) text.append(",").append(std::to_string(each));
    return text + '\n';
  }
  std::size_t number_of(const std::string& text) {
    const auto [entry, is_new] = numbers_.try_emplace(text, strings_.size());
    if (is_new) strings_.push_back(text);
    return entry->second;
  }

  std::vector<Object> nodes_;
  std::size_t edges_ = 0;
  std::vector<std::string> strings_;
  std::map<std::string, std::size_t> numbers_;
};

class Leaks : public ::testing::Test {
 protected:
  using Json = nlohmann::json;

  void SetUp() override { std::filesystem::create_directories(folder_); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  [[nodiscard]] std::string folder() const { return folder_; }
  std::string write(const std::string& text) {
    std::string path = folder_ / std::to_string(++files_);
    std::ofstream(path) << text;
    return path;
  }
  std::string write(const MadeHeap& heap) { return write(heap.text()); }

  static std::string read(const std::string& path) {
    std::ostringstream text;
    text << std::ifstream(path).rdbuf();
    return text.str();
  }

  /// The JSON lines of one kind.
  static std::vector<Json> records(const std::string& kind, std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"heap", "--json"});
    const cli::ProcessResult result = run_tessera(arguments);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
    std::vector<Json> found;
    for (const std::string& line : lines_of(result.out)) {
      if (Json record = Json::parse(line); record["record"] == kind)
        found.push_back(std::move(record));
    }
    return found;
  }

  static std::string first_line(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "heap");
    const cli::ProcessResult result = run_tessera(arguments);
    return result.out.substr(0, result.out.find('\n')) + result.err;
  }

  /// Runs in the test's folder, with `tessera` on the path.
  [[nodiscard]] cli::ProcessResult shell(const std::string& script) const {
    return cli::run_process({"/bin/sh", "-ec", R"(cd "$1"; PATH="${0%/*}:$PATH"; )" + script,
                             TESSERA_COMMAND, folder_});
  }

 private:
  std::filesystem::path folder_ =
      ::testing::TempDir() + "tessera-leaks-" + std::to_string(getpid());
  int files_ = 0;
};

}  // namespace tessera::test
