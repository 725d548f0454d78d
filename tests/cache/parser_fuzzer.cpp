// Checks that the parser stays in bounds, that how its input is cut up makes no difference, and
// that it reads back any words that it has found.
#include <cstdlib>

#include "bench/cache/parser.hpp"

namespace {

using tessera::cache::Parser;
using Words = std::vector<std::string>;

struct Outcome {
  std::vector<Words> requests;
  std::string error;
  bool operator==(const Outcome&) const = default;
};

void require(bool holds) {
  if (!holds) std::abort();
}

Outcome parse_in_pieces(std::string_view input, std::size_t piece, std::size_t limit) {
  Outcome outcome;
  Parser parser(limit);
  tessera::cache::Request request;
  for (std::size_t arrived = 0; arrived < input.size();) {
    arrived = std::min(input.size(), arrived + piece);
    for (;;) {
      // A copy of the exact size, so that reading past it, or from an earlier one, is caught.
      const std::vector<char> copy(input.begin(), input.begin() + arrived);
      const Parser::Result result = parser.parse({copy.data(), arrived}, request);
      if (result == Parser::Result::malformed) return {outcome.requests, request.text};
      if (result == Parser::Result::incomplete) break;
      require(request.bytes > 0 && request.bytes <= std::min(arrived, limit));
      outcome.requests.emplace_back(request.words.begin(), request.words.end());
      input.remove_prefix(request.bytes);
      arrived -= request.bytes;
    }
    require(arrived < limit);
  }
  return outcome;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  const std::size_t limit = data[0] < 128 ? data[0] + 1 : std::size_t{1} << 30;
  const std::string_view input(reinterpret_cast<const char*>(data) + 2, size - 2);
  const Outcome whole = parse_in_pieces(input, size, limit);
  require(whole == parse_in_pieces(input, 1 + data[1] * (1 + size / 256), limit));

  std::string again;
  for (const Words& words : whole.requests) {
    again += '*' + std::to_string(words.size()) + "\r\n";
    for (const std::string& word : words)
      again += '$' + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  }
  require(parse_in_pieces(again, again.size(), std::size_t{1} << 30) ==
          Outcome{whole.requests, ""});
  return 0;
}
