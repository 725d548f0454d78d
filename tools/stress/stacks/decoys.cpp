#include "tools/stress/stacks/decoys.hpp"

#include "runtime/api/runtime.hpp"

namespace tessera::stress::stacks {
namespace {

constexpr std::size_t most_remembered = 4096;
constexpr std::size_t nearby_bytes = 256;

}  // namespace

Decoys::Decoys(Heap& heap, Random& random)
    : geometry_(runtime::Runtime::of(heap).space.geometry),
      random_(random),
      remembered_(most_remembered, geometry_.base) {}

/// Low places are overwritten more often, so the addresses are of all ages.
void Decoys::remember(Word reference) {
  remembered_[random_.below(most_remembered >> random_.below(12))] = reference;
}

void Decoys::aim(Mutator& mutator) {
  switch (random_.below(8)) {
    case 0:  // The unused part of an allocation buffer, which holds whatever was there before.
      target_ = detail::block_of(mutator).top + random_.below(nearby_bytes);
      break;
    case 1:
      target_ = geometry_.base + random_.below(geometry_.bytes_of(geometry_.frames));
      break;
    case 2:  // Mostly where nothing is mapped.
      target_ = geometry_.base + random_.below(geometry_.view_bytes());
      break;
    case 3:
      target_ = geometry_.base + (random_.one_in(2) ? 0 : geometry_.offset_mask);
      break;
    default:
      target_ = remembered_[random_.below(most_remembered >> random_.below(12))];
  }
}

Word Decoys::next() {
  const Word region_start = target_ / geometry_.region_bytes() * geometry_.region_bytes();
  Word word = target_;
  switch (random_.below(6)) {
    case 0:
      word += random_.below(2 * nearby_bytes) - nearby_bytes;
      break;
    case 1:
      word += random_.below(nearby_bytes) * barriers::word_bytes;
      break;
    case 2:
      word = region_start + random_.below(geometry_.region_bytes());
      break;
    case 3:  // At an edge of the region, or a word to either side of one.
      word = region_start + random_.below(2) * geometry_.region_bytes() +
             (random_.below(3) - 1) * barriers::word_bytes;
      break;
    default:
      break;
  }
  if (random_.one_in(2)) return word;
  // Some have several colours, which no view has.
  const Word colour =
      random_.one_in(8)
          ? random_.next() & geometry_.colour_mask()
          : geometry_.bit(static_cast<runtime::Colour>(random_.below(runtime::view_count)));
  return (word & ~geometry_.colour_mask()) | colour;
}

}  // namespace tessera::stress::stacks
