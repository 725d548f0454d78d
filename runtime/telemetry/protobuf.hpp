// As much of the wire format of protocol buffers as a profile needs.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tessera::runtime {

/// Each call adds a field with the given number.
class ProtobufMessage {
 public:
  ProtobufMessage& number(unsigned field, std::uint64_t value) {
    put(field << 3);
    put(value);
    return *this;
  }
  ProtobufMessage& text(unsigned field, std::string_view value) {
    constexpr unsigned has_length = 2;
    put(field << 3 | has_length);
    put(value.size());
    bytes_ += value;
    return *this;
  }
  ProtobufMessage& message(unsigned field, const ProtobufMessage& value) {
    return text(field, value.bytes_);
  }
  ProtobufMessage& packed(unsigned field, std::span<const std::uint64_t> values) {
    ProtobufMessage list;
    for (const std::uint64_t value : values) list.put(value);
    return message(field, list);
  }

  [[nodiscard]] const std::string& bytes() const { return bytes_; }

 private:
  void put(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

}  // namespace tessera::runtime
