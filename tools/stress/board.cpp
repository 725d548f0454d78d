#include "tools/stress/board.hpp"

#include <fmt/core.h>

namespace tessera::stress {
namespace {

constexpr std::size_t place_count = 16;
constexpr std::size_t parcel_bytes = 21;

Stamp stamp_of(std::size_t number) { return static_cast<Stamp>((number + 1) * 0x1E3779B97F4A7); }

Ref<Parcel> make_parcel(Mutator& mutator, std::size_t number) {
  const Ref<Bytes> contents = mutator.make_array<std::byte>(parcel_bytes);
  paint(*contents, stamp_of(number));
  return mutator.make<Parcel>(contents, number);
}

std::size_t checked_number(Ref<Any> any) {
  const Ref<Parcel> parcel = any.as<Parcel>();
  if (!parcel || !matches(Kind::bytes, parcel->contents, {stamp_of(parcel->number), parcel_bytes},
                          parcel_bytes)) {
    throw Mismatch("a parcel passed through an atomic field is damaged");
  }
  return parcel->number;
}

}  // namespace

Board::Board(Mutator& mutator, std::size_t threads)
    : places_(mutator, mutator.make_array<AtomicField<Parcel>>(place_count)) {
  for (std::size_t number = 0; number < place_count; ++number) {
    const Ref<Parcel> parcel = make_parcel(mutator, number);
    places_[number].store(parcel);
  }
  while (hands_.size() < threads) {
    hands_.emplace_back(mutator, make_parcel(mutator, place_count + hands_.size()));
  }
}

void Board::trade(Mutator& mutator, std::size_t hand, Random& random, Ballast& ballast) {
  const std::size_t place = random.below(place_count);
  if (random.one_in(2)) {
    hands_[hand] = places_[place].exchange(hands_[hand]);
    checked_number(hands_[hand]);
    return;
  }
  // Replaces a parcel with a young copy, unless another thread takes it while the copy is made.
  const Local<Parcel> original(mutator, places_[place]);
  const std::size_t number = checked_number(original);
  const Ref<Parcel> copy = ballast.allocate(mutator, [&] { return make_parcel(mutator, number); });
  Ref<Parcel> seen = original;
  if (!places_[place].compare_exchange(seen, copy) && seen == original) {
    throw Mismatch("compare_exchange failed on a field that held the expected parcel");
  }
  checked_number(seen);
}

void Board::audit() const {
  std::vector<bool> seen(place_count + hands_.size());
  const auto count = [&](Ref<Parcel> parcel) {
    const std::size_t number = checked_number(parcel);
    if (seen.at(number)) throw Mismatch(fmt::format("parcel {} is in two places", number));
    seen[number] = true;
  };
  for (const AtomicField<Parcel>& place : *places_) count(place);
  for (const Root<Parcel>& hand : hands_) count(hand);
}

}  // namespace tessera::stress
