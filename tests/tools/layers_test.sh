#!/bin/bash
# The tree obeys layers.txt, and tools/check-layers notices each way of breaking it.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
"$root/tools/check-layers"

tree=$(mktemp -d)
trap 'rm -r "$tree"' EXIT
cp "$root/layers.txt" "$tree"
mkdir -p "$tree"/{tools,bench,runtime,barriers,numa,os}

# refused FILE LINE MESSAGE
refused() {
  mkdir -p "$tree/$(dirname "$1")"
  echo "$2" >"$tree/$1"
  local said
  said=$("$root/tools/check-layers" "$tree") && echo "accepted: $1: $2" && exit 1
  grep -F "$3" <<<"$said"
  rm "$tree/$1"
}

refused runtime/memory/a.hpp '#include "runtime/objects/b.hpp"' "may not include runtime/objects"
refused runtime/collectors/parallel/a.cpp '#include "runtime/collectors/regional/b.hpp"' "may not include"
refused runtime/collectors/parallel/a.cpp '#include "runtime/collectors/concurrent/relocation/b.hpp"' "another"
refused runtime/telemetry/a.cpp '#include "runtime/memory/b.hpp"' "may not include runtime/memory"
refused os/a.cpp '#include <tessera/options.hpp>' "may not include runtime/include"
refused runtime/trace/a.hpp 'class Runtime;' "only the API layer"
refused runtime/trace/new/a.hpp '// Anything.' "no row"
