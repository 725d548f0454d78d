// SipHash-1-3, from Aumasson and Bernstein's definition.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace tessera::runtime {

using HashKey = std::array<std::uint64_t, 2>;

inline std::uint64_t siphash(const HashKey& key, std::string_view bytes) {
  std::uint64_t a = key[0] ^ 0x736F'6D65'7073'6575;
  std::uint64_t b = key[1] ^ 0x646F'7261'6E64'6F6D;
  std::uint64_t c = key[0] ^ 0x6C79'6765'6E65'7261;
  std::uint64_t d = key[1] ^ 0x7465'6462'7974'6573;
  const auto half_round = [](std::uint64_t& w, std::uint64_t& x, std::uint64_t& y, std::uint64_t& z,
                             int x_turn, int z_turn) {
    w += x;
    y += z;
    x = std::rotl(x, x_turn) ^ w;
    z = std::rotl(z, z_turn) ^ y;
    w = std::rotl(w, 32);
  };
  const auto round = [&]() __attribute__((always_inline)) {
    half_round(a, b, c, d, 13, 16);
    half_round(c, b, a, d, 17, 21);
  };
  const auto absorb = [&](std::uint64_t word) __attribute__((always_inline)) {
    d ^= word;
    round();
    a ^= word;
  };

  std::uint64_t last = std::uint64_t{bytes.size()} << 56;
  for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    absorb(word);
  }
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    last |= std::uint64_t{static_cast<unsigned char>(bytes[i])} << 8 * i;
  }
  absorb(last);
  c ^= 0xFF;
  round();
  round();
  round();
  return a ^ b ^ c ^ d;
}

}  // namespace tessera::runtime
