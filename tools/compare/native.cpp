#include "tools/compare/native.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace tessera::compare {
namespace {

struct NativePeer {
  std::string_view name;
  bool has_heap_limit;
  bool uses_glibc_malloc;
};

constexpr std::array<NativePeer, 5> native_peers{{
    {"mimalloc", false, false},
    {"jemalloc", false, false},
    {"glibc", false, true},
    {"shared_ptr", false, true},
    {"boehm", true, false},
}};

/// glibc reads these before main, so a program cannot ask for huge pages itself.
std::string tunables_for_huge_pages() {
  const std::string given = cli::variable("GLIBC_TUNABLES");
  return "glibc.malloc.hugetlb=1" + (given.empty() ? "" : ':' + given);
}

}  // namespace

std::vector<std::string> native_peer_names() {
  std::vector<std::string> names;
  names.reserve(native_peers.size());
  for (const NativePeer& peer : native_peers) names.emplace_back(peer.name);
  return names;
}

Contender native_contender(const std::string& name) {
  const auto* peer = std::ranges::find(native_peers, name, &NativePeer::name);
  const std::filesystem::path program = peers_folder() / name;
  if (peer == native_peers.end() || !exists(program))
    throw Absent(program.string() + " was not built");

  const auto launch = [peer, plain = program_contender(name, program)](Case work) {
    // Its launch is then the same in every heap, so one run serves them all.
    if (!peer->has_heap_limit) work.options.heap = 0;
    Launch result = plain.launch(work);
    if (peer->uses_glibc_malloc && work.pages == Pages::huge)
      result.environment["GLIBC_TUNABLES"] = tunables_for_huge_pages();
    return result;
  };
  return {name, launch, peer->has_heap_limit ? "" : "no heap limit"};
}

}  // namespace tessera::compare
