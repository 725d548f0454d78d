#pragma once

#include "runtime/libgc/library.hpp"

namespace tessera::libgc {

/// Replaces an object's finalizer, and returns the one that it had. A null function is none.
ms::Finalizer exchange_finalizer(void* object, FinalizerFunction function, void* data,
                                 ms::Finalizer::Order order);

/// Without the lock: runs those that are due, or tells the host that there are some.
void attend_to_finalizers();

}  // namespace tessera::libgc
