#pragma once

#include "runtime/api/snapshot/recording.hpp"

namespace tessera::runtime::snapshot {

/// What a walk of some heap has found.
struct Found {
  std::span<const HeapWalk::Roots> roots;
  const PlaceSet& objects;
  std::size_t places;  ///< A multiple of PlaceSet::word_bits.
};

/// Writes it in the .heapsnapshot format of Chrome's DevTools. It does not look at the heap. Throws
/// std::system_error or std::bad_alloc.
void write_for_devtools(const Found& found, Recording& recording, os::PrivateFile& file);

}  // namespace tessera::runtime::snapshot
