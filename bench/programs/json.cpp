#include "bench/programs/json.hpp"

namespace tessera::json {
namespace {

/// Appends a list or an object of `count` values, with containers at most `depth` deep in them.
void generate(std::string& out, Kind kind, std::uint32_t count, int depth, const Random& random) {
  static constexpr std::array<std::string_view, 8> names{"id",    "title", "author",   "_revision",
                                                         "price", "tags",  "comments", "location"};
  out += static_cast<char>(kind);
  for (std::uint32_t i = 0; i < count; ++i) {
    if (i != 0) out += ',';
    if (kind == Kind::object) out.append("\"").append(names[random() % 8]).append("\":");
    const std::uint32_t choice = random() % (depth == 0 ? 6 : 8);
    const std::uint32_t size = random();
    if (choice < 3) {
      out += std::to_string(size % 100'000);
    } else if (choice < 6) {
      out.append("\"").append(4 + size % 24, static_cast<char>('a' + size % 26)).append("\"");
    } else {
      generate(out, choice == 6 ? Kind::list : Kind::object, 1 + size % 8, depth - 1, random);
    }
  }
  out += closer(kind);
}

}  // namespace

std::string generate_section(const Random& random) {
  std::string text;
  generate(text, Kind::object, 40, 3, random);
  return text;
}

}  // namespace tessera::json
