#pragma once

#include "runtime/threads/roots/deep_stacks.hpp"

namespace tessera::runtime {

/// The words of a stopped program that may be pointers into a heap: those in its threads' registers
/// and stacks, and in the memory that it has asked to have scanned. They come in the order of their
/// offsets, and each once.
///
/// All are as they were in one pause. No barrier watches such memory, so a thread that ran
/// meanwhile could move a pointer from a part that had yet to be read to a part that had been.
os::Vector<Address> read_ambiguous_roots(const Safepoints& safepoints, const Geometry& geometry,
                                         const DeepStacks& deep);

}  // namespace tessera::runtime
