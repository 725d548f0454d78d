#include "runtime/trace/evacuation/copy_buffer.hpp"

namespace tessera::runtime {

bool CopyBuffer::refill(std::size_t bytes) {
  // What is given up is smaller than the object, and a piece holds several such objects, which
  // bounds the waste. Pieces start small so that a small evacuation wastes little.
  constexpr std::size_t most_bytes = 64 * kib, several = 8;
  retire();
  next_bytes_ = std::min({next_bytes_, most_bytes, geometry_.region_bytes() / several});
  const auto piece = space_.take(
      node_, bytes, std::max(next_bytes_, bytes < most_bytes / 2 ? several * bytes : 0));
  if (!piece) return false;
  next_bytes_ *= 2;
  open(geometry_.address(piece->begin, space_.colour()), piece->bytes());
  return true;
}

void CopyBuffer::retire() {
  if (left() == 0) return;
  const Offset begin = geometry_.offset(top());
  space_.give_back(node_, {begin, begin + left()});
  advance(left());
}

}  // namespace tessera::runtime
