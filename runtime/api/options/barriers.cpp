#include "runtime/api/options/barriers.hpp"

#include "tessera/errors.hpp"

namespace tessera::runtime {

void check_barriers(const Options& options, barriers::Build compiled) {
  if (options.barrier == Barrier::scan_flipping && !compiled.load) {
    throw OptionError(
        "option barrier=scan-flipping needs the load barrier, which TESSERA_BARRIERS has left out "
        "of this code");
  }
  if (options.collector == CollectorKind::none || options.barrier != Barrier::code) return;
  const char* const lacking =
      options.collector == CollectorKind::concurrent && !compiled.load     ? "load"
      : options.collector != CollectorKind::parallel && !compiled.snapshot ? "snapshot"
      : !compiled.card                                                     ? "card"
                                                                           : nullptr;
  if (lacking == nullptr) return;
  const char* const remedy = !compiled.card      ? "collector=parallel,barrier=kernel"
                             : compiled.snapshot ? "collector=regional or collector=parallel"
                                                 : "collector=parallel";
  throw OptionError(
      "option collector=" + std::string(to_string(options.collector)) + " needs the " + lacking +
      " barrier, which TESSERA_BARRIERS has left out of this code; it can run with " + remedy);
}

}  // namespace tessera::runtime
