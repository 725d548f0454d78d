#pragma once

#include <optional>
#include <span>

#include "os/mapping.hpp"
#include "os/metadata.hpp"

namespace tessera::numa {

/// The system calls behind placement, with the kernel's own numbers for nodes. A refusal costs only
/// locality. Tests override them to simulate a machine.
class Kernel {
 public:
  static const Kernel& real();

  // For the calling thread.
  [[nodiscard]] virtual unsigned current_cpu() const noexcept;
  [[nodiscard]] virtual os::Vector<unsigned> allowed_cpus() const;
  virtual void run_on(std::span<const unsigned> cpus) const noexcept;

  /// Has memory that is later committed in `range` come from `node`, or when that is full from the
  /// nearest. Unless `fence` is empty, only its nodes will do.
  virtual void prefer(os::Range range, int node, std::span<const int> fence) const noexcept;
  virtual void forget_preference(os::Range range) const noexcept;

  /// Where a page that is accessible and committed is.
  [[nodiscard]] virtual std::optional<int> node_of(const void* page) const noexcept;

  /// Sets one of `nodes` for each page of `range`, negative if the kernel does not say. It says
  /// nothing of a page that has not been touched through these addresses.
  virtual void locate(os::Range range, std::span<int> nodes) const noexcept;

  /// Moves those pages that are mapped here and nowhere else.
  virtual void move(os::Range range, int node) const noexcept;

 protected:
  ~Kernel() = default;
};

}  // namespace tessera::numa
