#include "os/ring_writer.hpp"

#include <cerrno>

#include "os/ring.hpp"
#include "os/system_call.hpp"

namespace tessera::os {

RingWriter::RingWriter(bool may_use_ring) noexcept
    : refusal_(may_use_ring ? open_ring(ring_, 1) : EPERM) {}

RingWriter::~RingWriter() {
  if (refusal_ == 0) close_ring(ring_);
}

std::size_t RingWriter::write(int descriptor, std::string_view text) noexcept {
  constexpr std::size_t most_at_once = 1 << 30;
  std::size_t written = 0;
  while (written < text.size()) {
    const std::ptrdiff_t result = write_some(descriptor, text.substr(written, most_at_once));
    if (result == -EINTR) continue;
    if (result <= 0) break;
    written += static_cast<std::size_t>(result);
  }
  return written;
}

std::ptrdiff_t RingWriter::write_some(int descriptor, std::string_view text) noexcept {
  if (refusal_ == 0) {
    const int result = write_through_ring(descriptor, text);
    if (refusal_ == 0) return result;
  }
  const std::ptrdiff_t result = system_call(SYS_write, descriptor, text.data(), text.size());
  return result < 0 ? -errno : result;
}

int RingWriter::write_through_ring(int descriptor, std::string_view text) noexcept {
  constexpr auto current_position = ~__u64{0};
  ::io_uring_prep_write(::io_uring_get_sqe(&ring_), descriptor, text.data(),
                        static_cast<unsigned>(text.size()), current_position);
  const int submitted = ::io_uring_submit_and_wait(&ring_, 1);
  if (submitted != 1) {
    give_up_ring(submitted < 0 ? -submitted : EAGAIN);
    return -refusal_;
  }
  const int result = await_completion(ring_);
  // A kernel before 5.6 lacks the operation, and one that can start no worker cancels it.
  if (result == -EINVAL || result == -EOPNOTSUPP || result == -ECANCELED || result == -EAGAIN) {
    give_up_ring(-result);
  }
  return result;
}

void RingWriter::give_up_ring(int error) noexcept {
  close_ring(ring_);
  refusal_ = error;
}

}  // namespace tessera::os
