#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "os/function_ref.hpp"
#include "runtime/memory/space.hpp"

namespace tessera::runtime {

/// The objects that Pins hold in place. Roots keep them alive.
class PinTable {
 public:
  /// What a Pin has, and ends with `release`.
  using Token = std::atomic<std::uint32_t>;

  explicit PinTable(const Space& space) : space_(space) {}

  /// For a running thread. Throws std::bad_alloc.
  Token& add(Offset object);
  /// For any thread at any time. It takes no lock, so it works in a forked child.
  static void release(Token& token) noexcept;

  /// In a pause. It costs nothing for old objects unless they are asked for.
  void for_each(Generation generation, os::FunctionRef<void(Offset)> visit);

 private:
  struct Entry : os::Metadata, Token {
    Offset object;
    Token* of_region = nullptr;
  };
  using List = os::Vector<std::unique_ptr<Entry>>;

  /// Pins that come and go between collections are swept out once there are this many.
  static constexpr std::size_t least_swept = 64;

  static void sweep(List& list);

  const Space& space_;
  std::mutex mutex_;
  List recent_;  ///< All whose objects may be young.
  List old_;
  std::size_t sweep_at_ = least_swept;
};

}  // namespace tessera::runtime
