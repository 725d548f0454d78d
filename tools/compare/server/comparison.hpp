// `tessera compare --server`: tessera-cache beside redis-server.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tools/bench/selection.hpp"
#include "tools/cli/command.hpp"

namespace tessera::compare {

struct ServerRequest {
  bool chosen = false;
  std::vector<std::string> measures;  ///< Empty for all.
  std::string only;
  int keys = 1'000'000;
  double seconds = 5;
  int rate = 0;
  int requests = 0;
  double idle = 15;
  bool shares_cpus = false;

  std::vector<cli::Argument> arguments();
  [[nodiscard]] bool takes(std::string_view measure) const;
  bool operator==(const ServerRequest&) const = default;
};

/// Zero threads in `selection` leave their number to the server. `html` and `svg` are files to
/// write, or empty.
cli::ExitStatus compare_servers(const ServerRequest& request, const bench::Selection& selection,
                                std::size_t rounds, const std::string& html,
                                const std::string& svg);

}  // namespace tessera::compare
