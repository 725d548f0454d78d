// What a Ref is made of: one word, and in a checked build a note of when that was known good.
#pragma once

#include <cstdint>

#include "tessera/detail/abi.hpp"
#include "tessera/detail/variant.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT::detail {

using barriers::Word;

// The move assignments throw nothing. They say that they may, while the copy assignments say that
// they do not, because a struct inherits that oddity from its members: see `HasRefMember`.

template <bool is_checked>
class RefWord {
 public:
  RefWord() noexcept = default;
  explicit RefWord(Word word) noexcept : word_(word) {}
  RefWord(const RefWord&) noexcept = default;
  RefWord& operator=(const RefWord&) noexcept = default;
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  RefWord& operator=(RefWord&&) noexcept(false) = default;

  [[nodiscard]] Word get() const noexcept { return word_; }

 private:
  Word word_ = 0;
};

/// A Ref is good until the next call that may move objects, and for ever if it lies in memory that
/// is scanned. Only its use is a mistake, so a copy of a stale one is merely stale too.
template <>
class RefWord<true> {
 public:
  RefWord() noexcept = default;
  explicit RefWord(Word word) noexcept : word_(word), good_at_(now()) {}
  RefWord(const RefWord& other) noexcept : word_(other.word_), good_at_(other.time_for_copy()) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): two words
  RefWord& operator=(const RefWord& other) noexcept {
    good_at_ = other.time_for_copy();
    word_ = other.word_;
    return *this;
  }
  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  RefWord& operator=(RefWord&& other) noexcept(false) { return *this = other; }

  [[nodiscard]] Word get() const noexcept {
    if (!is_good()) abi::name_stale_ref(word_);
    return word_;
  }

 private:
  static std::uint64_t now() noexcept {
    const barriers::ThreadBlock* block = barriers::current_block();
    return block != nullptr ? block->calls : 0;
  }

  [[nodiscard]] bool is_good() const noexcept {
    return word_ == 0 || barriers::is_immediate(word_) || good_at_ == now() ||
           abi::is_ref_good(this, word_, good_at_);
  }

  [[nodiscard]] std::uint64_t time_for_copy() const noexcept {
    return !is_good() ? abi::never_good : now() != 0 ? now() : good_at_;
  }

  Word word_ = 0;
  std::uint64_t good_at_ = 0;  ///< A value of ThreadBlock::calls.
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT::detail
