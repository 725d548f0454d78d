// The text that the C++ ports of `document` read and write.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <string>
#include <string_view>

namespace tessera::bench::json {

/// Each is the character that such a value begins with.
enum class Kind : char { number = '0', string = '"', list = '[', object = '{' };

inline char closer(Kind kind) { return kind == Kind::list ? ']' : '}'; }

/// Appends a list or an object of `count` values, with containers at most `depth` deep in them.
template <class Random>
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

template <class Random>
std::string generate_section(const Random& random) {
  std::string text;
  generate(text, Kind::object, 40, 3, random);
  return text;
}

/// Reads generated text, and trusts it.
class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  [[nodiscard]] Kind kind() const {
    return rest_[0] >= '0' && rest_[0] <= '9' ? Kind::number : static_cast<Kind>(rest_[0]);
  }

  char take() {
    const char taken = rest_[0];
    rest_.remove_prefix(1);
    return taken;
  }

  std::uint32_t number() {
    std::uint32_t value = 0;
    while (kind() == Kind::number) value = value * 10 + static_cast<std::uint32_t>(take() - '0');
    return value;
  }

  std::string_view string() {
    const std::string_view text = rest_.substr(1, rest_.find('"', 1) - 1);
    rest_.remove_prefix(text.size() + 2);
    return text;
  }

 private:
  std::string_view rest_;
};

/// A buffer that is used again for each section.
class Writer {
 public:
  void put(char letter) { out_ += letter; }
  void number(std::uint32_t value) {
    std::array<char, 10> digits{};
    const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
    out_.append(digits.data(), static_cast<std::size_t>(end - digits.data()));
  }
  void string(std::string_view text) {
    put('"');
    out_ += text;
    put('"');
  }

  /// Empties the buffer, and returns a hash of what it held.
  std::uint32_t flush() {
    std::uint32_t hash = 0;
    for (const char letter : out_) hash = hash * 31 + static_cast<std::uint8_t>(letter);
    out_.clear();
    return hash;
  }

 private:
  std::string out_;
};

}  // namespace tessera::bench::json
