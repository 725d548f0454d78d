#include "os/read_file.hpp"

#include <array>
#include <cstdio>
#include <memory>

namespace tessera::os {

std::string read_file(const std::filesystem::path& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "re"));
  std::string text;
  std::array<char, 1024> piece{};
  while (file) {
    const std::size_t bytes = std::fread(piece.data(), 1, piece.size(), file.get());
    text.append(piece.data(), bytes);
    if (bytes < piece.size()) break;
  }
  return text;
}

}  // namespace tessera::os
