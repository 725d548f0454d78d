// RFC 1952 gives the file's format, and RFC 1951 that of its blocks.
#include "runtime/telemetry/gzip.hpp"

#include <cstdint>

namespace tessera::runtime {
namespace {

std::uint32_t crc32_of(std::string_view bytes) {
  constexpr std::uint32_t polynomial = 0xEDB8'8320;
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1) * polynomial;
  }
  return ~crc;
}

}  // namespace

std::string gzip_stored(std::string_view bytes) {
  using namespace std::string_literals;
  constexpr std::size_t longest_block = 0xFFFF;
  std::string out = "\x1F\x8B\x08\0\0\0\0\0\0\x03"s;  // Deflate, with no name or time, on Unix.
  const auto put = [&](std::uint64_t value, int width) {
    for (; width > 0; --width, value >>= 8) out += static_cast<char>(value);
  };
  std::string_view left = bytes;
  do {
    const std::string_view block = left.substr(0, longest_block);
    left.remove_prefix(block.size());
    put(left.empty() ? 1 : 0, 1);
    put(block.size(), 2);
    put(~block.size(), 2);
    out += block;
  } while (!left.empty());
  put(crc32_of(bytes), 4);
  put(bytes.size(), 4);
  return out;
}

}  // namespace tessera::runtime
