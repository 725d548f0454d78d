// This process's resident memory, as the kernel counts it.
#pragma once

#include <cstddef>

namespace tessera::bench {

std::size_t resident_bytes();
std::size_t peak_resident_bytes();

/// Lowers the peak to the present size. Returns false if the kernel refuses.
[[nodiscard]] bool reset_peak_resident();

}  // namespace tessera::bench
