// `tessera compare --server`: tessera-cache beside redis-server.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/bench/selection.hpp"
#include "tools/cli/command.hpp"

namespace tessera::compare {

struct ServerRequest {
  bool chosen = false;
  int keys = 1'000'000;
  double seconds = 20;
  int rate = 0;

  std::vector<cli::Argument> arguments();
  bool operator==(const ServerRequest&) const = default;
};

/// Of `selection` it takes the heap's options and `json`.
cli::ExitStatus compare_servers(const ServerRequest& request, const bench::Selection& selection,
                                int rounds);

}  // namespace tessera::compare
