#include "bench/cache/members.hpp"

namespace tessera::cache {

std::uint64_t cursor_of(std::string_view word) {
  const std::string text(word);
  char* end = nullptr;
  errno = 0;
  const std::uint64_t cursor = std::strtoull(text.c_str(), &end, 10);
  if (std::isspace(static_cast<unsigned char>(text[0])) != 0 || *end != 0 || errno == ERANGE) {
    refuse("invalid cursor");
  }
  return cursor;
}

ScanOptions::ScanOptions(WordSpan words, std::size_t first) {
  for (OptionReader options(words, first); options.has_more();) {
    if (options.take("match", 1)) {
      pattern = Glob(options.next());
    } else if (options.take("count", 1)) {
      const std::int64_t given = integer_of(options.next());
      if (given < 1) refuse_syntax();
      count = static_cast<std::size_t>(given);
    } else if (first == 2 && options.take("type", 1)) {
      type = options.next();
    } else {
      refuse_syntax();
    }
  }
}

}  // namespace tessera::cache
