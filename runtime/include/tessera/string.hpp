#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "tessera/detail/containers_abi.hpp"
#include "tessera/mutator.hpp"

namespace tessera::inline v1::inline TESSERA_VARIANT {

class String;

template <>
inline constexpr bool detail::is_array<String> = true;

/// An immutable run of bytes in one managed object. It has no encoding and no terminator.
class String {
 public:
  using value_type = char;

  String() = delete;
  String(const String&) = delete;
  String& operator=(const String&) = delete;

  /// Copies `text` and then `more`. Either may lie in the heap. Throws OutOfMemory.
  static Ref<String> make(Mutator& mutator, std::string_view text, std::string_view more = {}) {
    barriers::ThreadBlock& block = mutator.moving();
    if constexpr (detail::checked) ++block.calls;
    const std::size_t size = text.size() + more.size();
    detail::Word object = 0;
    if (size > detail::always_young_length<char> ||
        !barriers::try_allocate(block, detail::type_key<String>, barriers::round_to_words(size),
                                object)) [[unlikely]] {
      return make_slow(block, text, more);
    }
    barriers::dereference<String>(object + barriers::word_bytes)->size_ = size;
    return fill(object, text, more);
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  /// It lasts as a Ref in the same place would.
  [[nodiscard]] std::string_view view() const noexcept {
    return {reinterpret_cast<const char*>(this + 1), size_};
  }

  const char& operator[](std::size_t index) const noexcept {
    if (detail::checked && index >= size_) abi::misuse("string index out of range");
    return view()[index];
  }

 private:
  static Ref<String> fill(detail::Word object, std::string_view text,
                          std::string_view more) noexcept {
    char* const bytes = barriers::dereference<char>(object + 2 * barriers::word_bytes);
    more.copy(bytes + text.copy(bytes, text.size()), more.size());
    return detail::Raw::ref<String>(object);
  }

  [[gnu::noinline]] static Ref<String> make_slow(barriers::ThreadBlock& block,
                                                 std::string_view text, std::string_view more) {
    if (const detail::Pretenured<String> old(block, text.size() + more.size()); old.object() != 0)
      return fill(old.object(), text, more);
    std::string saved;
    if (abi::is_in_heap(text.data()) || abi::is_in_heap(more.data())) {
      text = saved.append(text).append(more);
      more = {};
    }
    return fill(detail::allocate_slow<String, detail::OnFailure::throws>(
                    block, text.size() + more.size(), {}),
                text, more);
  }

  std::size_t size_;
};

}  // namespace tessera::inline v1::inline TESSERA_VARIANT
