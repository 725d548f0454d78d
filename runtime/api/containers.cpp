// The slow paths behind hashes and strings. None of them reaches a safepoint.
#include <sys/auxv.h>

#include "runtime/api/running.hpp"
#include "runtime/objects/siphash.hpp"
#include "tessera/detail/containers_abi.hpp"

namespace tessera::inline v1 {

using namespace runtime;

namespace {

/// From the random bytes that the kernel gives every process, which no sandbox refuses. The C
/// library guards stacks with those too, so they are used only through a one-way function.
[[gnu::noinline]] HashKey make_hash_key() {
  HashKey given{};
  std::memcpy(given.data(), reinterpret_cast<const void*>(::getauxval(AT_RANDOM)), sizeof given);
  return {siphash(given, "tessera 0"), siphash(given, "tessera 1")};
}

const HashKey& hash_key() {
  static const HashKey key = make_hash_key();
  return key;
}

}  // namespace

[[gnu::flatten]] std::uint64_t abi::hash_bytes(std::string_view bytes) noexcept {
  return siphash(hash_key(), bytes);
}

[[gnu::flatten]] std::uint64_t abi::hash_word(Word word) noexcept {
  return siphash(hash_key(), {reinterpret_cast<const char*>(&word), sizeof word});
}

std::uint32_t abi::assign_hash(Word object) noexcept {
  // Addresses alone would not do: a nursery hands the same ones out again and again.
  const std::array<Word, 2> seed{object, ++running_thread().hashes_assigned};
  const Word hash = std::max<Word>(
      1, hash_bytes({reinterpret_cast<const char*>(seed.data()), sizeof seed}) >> hash_shift);
  // Relaxed: threads need only agree on this one word.
  Word header = load_word(Address(object));
  while (header >> hash_shift == 0) {
    if (__atomic_compare_exchange_n(memory_at(Address(object)), &header,
                                    header | hash << hash_shift, false, __ATOMIC_RELAXED,
                                    __ATOMIC_RELAXED)) {
      return static_cast<std::uint32_t>(hash);
    }
  }
  return static_cast<std::uint32_t>(header >> hash_shift);
}

bool abi::is_in_heap(const void* address) noexcept {
  return Runtime::of(running_thread()).space.geometry.contains(reinterpret_cast<Word>(address));
}

}  // namespace tessera::inline v1
