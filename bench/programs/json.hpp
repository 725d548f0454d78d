// The text that the C++ ports of `document` read and write.
#pragma once

#include <array>
#include <charconv>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace tessera::json {

/// Each is the character that such a value begins with.
enum class Kind : char { number = '0', string = '"', list = '[', object = '{' };

inline char closer(Kind kind) { return kind == Kind::list ? ']' : '}'; }

using Random = std::function<std::uint32_t()>;

/// An object of about 200 values, four levels deep.
std::string generate_section(const Random& random);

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

}  // namespace tessera::json
