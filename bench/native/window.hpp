#pragma once

#include <algorithm>
#include <utility>

#include "bench/harness/workload.hpp"
#include "bench/native/objects.hpp"

namespace tessera::bench::native {

template <class Memory>
class Window final : public Workload {
  using New = Objects<Memory>;
  template <class T>
  using Ptr = Owner<Memory, T>;

 public:
  explicit Window(std::uint32_t live) : ring_(New::template make_array<Bytes>(200'000 * live)) {
    for (std::uint32_t i = 0; i < ring_->size; ++i) push();
  }

  void step(int /*index*/) override {
    for (int i = 0; i < 100; ++i) push();
  }

 private:
  void push() {
    Ptr<Bytes> message = New::make_bytes(1024);
    std::fill(message->begin(), message->end(), static_cast<std::uint8_t>(random()));
    Ptr<Bytes>& oldest = (*ring_)[next_];
    if (oldest) {
      add_to_checksum((*oldest)[next_ % 1024]);
      New::drop(oldest);
    }
    oldest = std::move(message);
    next_ = (next_ + 1) % ring_->size;
  }

  Ptr<Array<Ptr<Bytes>>> ring_;
  std::uint32_t next_ = 0;
};

}  // namespace tessera::bench::native
