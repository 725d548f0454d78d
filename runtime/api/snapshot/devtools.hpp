#pragma once

#include "runtime/api/snapshot/recording.hpp"

namespace tessera::runtime::snapshot {

/// Writes what `walk` has found in the .heapsnapshot format of Chrome's DevTools. It does not look
/// at the heap. Throws std::system_error or std::bad_alloc.
void write_for_devtools(const HeapWalk& walk, Recording& recording, os::PrivateFile& file);

}  // namespace tessera::runtime::snapshot
