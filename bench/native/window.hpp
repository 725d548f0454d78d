#pragma once

#include <algorithm>

#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Window final : public Workload {
  using New = Objects<Memory>;

 public:
  explicit Window(std::uint32_t live) : ring_(*New::template make_array<Bytes>(200'000 * live)) {
    for (std::uint32_t i = 0; i < ring_.size; ++i) push();
  }

  void step(int /*index*/) override {
    for (int i = 0; i < 100; ++i) push();
  }

 private:
  void push() {
    Bytes* message = New::make_bytes(1024);
    std::fill(message->begin(), message->end(), static_cast<std::uint8_t>(random()));
    if (Bytes* oldest = ring_[next_]) {
      add_to_checksum((*oldest)[next_ % 1024]);
      New::drop(oldest);
    }
    ring_[next_] = message;
    next_ = (next_ + 1) % ring_.size;
  }

  Array<Bytes*>& ring_;
  std::uint32_t next_ = 0;
};

}  // namespace tessera::bench::native
