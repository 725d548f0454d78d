// Tessera: a precise, moving, garbage-collected heap.
//
// One rule keeps it safe: only a call that takes the Mutator can move objects.
#pragma once

#include "tessera/array.hpp"
#include "tessera/counters.hpp"
#include "tessera/errors.hpp"
#include "tessera/field.hpp"
#include "tessera/heap.hpp"
#include "tessera/mutator.hpp"
#include "tessera/numa.hpp"
#include "tessera/options.hpp"
#include "tessera/ref.hpp"
#include "tessera/roots.hpp"
#include "tessera/signals.hpp"
#include "tessera/telemetry.hpp"
