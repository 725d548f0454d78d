#pragma once

#include <gmock/gmock.h>

#include "bench/cache/server.hpp"
#include "tests/support/suite.hpp"
#include "tools/compare/server/client.hpp"

namespace tessera::test {

using compare::Client;
using compare::encode;
using compare::Words;
using testing::HasSubstr;
using testing::StartsWith;

inline const std::string ok = "+OK\r\n";

inline cache::Config config_with(const Options& heap) {
  cache::Config config;
  config.port = 0;
  config.threads = 2;
  config.heap = heap;
  return config;
}

inline std::string bulk(const std::string& text) { return encode({text}).substr(4); }
inline std::string integer(std::integral auto value) {
  return ':' + std::to_string(value) + "\r\n";
}
inline std::string repeated(const std::string& text, std::size_t count) {
  std::string all;
  while (count-- != 0) all += text;
  return all;
}
inline std::size_t figure(Client& client, std::string_view name) {
  return std::stoul(client.info(name));
}

}  // namespace tessera::test
