#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tessera::files {

/// A temporary file in $TMPDIR, or else /var/tmp, since /tmp is often memory. It has no name, so
/// nobody else can open it and it goes when the process does. The first write makes it.
/// Errors are thrown.
class Scratch {
 public:
  Scratch() = default;
  Scratch(Scratch&& other) noexcept;
  Scratch& operator=(Scratch&& other) noexcept;
  ~Scratch();

  void write(std::uint64_t offset, std::span<const std::byte> bytes);
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;

 private:
  int descriptor_ = -1;
};

}  // namespace tessera::files
