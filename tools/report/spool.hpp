#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/files/scratch.hpp"

namespace tessera::report {

enum class Direction { oldest_first, newest_first };

/// Returns whether to go on.
using TextVisitor = std::function<bool(std::string_view)>;

/// Lines that are put by to be read later. Only the last block is in memory.
class Spool {
 public:
  /// Spools share a file, since a stream may have more processes than this one has descriptors.
  struct Store {
    files::Scratch file;
    std::uint64_t size = 0;
  };

  Spool(std::shared_ptr<Store> store, Direction added) : store_(std::move(store)), added_(added) {}

  void add(std::string_view line);
  /// Oldest first.
  void for_each(const TextVisitor& visit) const;

 private:
  struct Block {
    std::uint64_t offset;
    std::size_t size;
  };

  std::shared_ptr<Store> store_;
  Direction added_;
  std::vector<Block> blocks_;
  std::string last_;
};

}  // namespace tessera::report
