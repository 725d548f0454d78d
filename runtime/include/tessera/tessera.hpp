// Tessera: a moving, garbage-collected heap.
//
// Whatever a stack points at stays alive and in place. The heap cannot see globals or memory from
// `new`, so a reference kept there is a Root.
#pragma once

#include "tessera/allocator.hpp"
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
