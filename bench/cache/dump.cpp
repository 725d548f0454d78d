#include "bench/cache/dump.hpp"

#include <cmath>

namespace tessera::cache {
namespace {

/// The first five are written. Redis 7.0 writes the others for most collections.
enum class DumpType : std::uint8_t {
  string = 0,
  list = 1,
  set = 2,
  hash = 4,
  sorted_set = 5,
  integer_set = 11,
  packed_hash = 16,
  packed_sorted_set = 17,
  packed_list = 18,
};

constexpr std::uint64_t dump_version = 10;
constexpr std::size_t version_bytes = 2;
constexpr std::size_t checksum_bytes = 8;

// A length's first byte has its form in the top two bits, or is one of these.
constexpr unsigned length_in_4_bytes = 0x80;
constexpr unsigned length_in_8_bytes = 0x81;
// In place of a text's length, the next three stand for integers of 1, 2 and 4 bytes.
constexpr unsigned integer_text = 0xC0;
constexpr unsigned compressed_text = 0xC3;

/// CRC-64 with Jones's polynomial.
std::uint64_t checksum_of(Mutator& m, std::string_view bytes) {
  static constexpr auto table = [] {
    std::array<std::uint64_t, 256> remainders{};
    for (std::uint64_t i = 0; i < remainders.size(); ++i) {
      std::uint64_t& value = remainders[i] = i;
      for (int bit = 0; bit < 8; ++bit) value = value >> 1 ^ (value & 1) * 0x95AC'9329'AC4B'C9B5;
    }
    return remainders;
  }();
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i, m.poll()) {
    sum = table[(sum ^ static_cast<unsigned char>(bytes[i])) & 0xFF] ^ sum >> 8;
  }
  return sum;
}

struct DumpWriter {
  /// The lowest byte comes first.
  void number(std::uint64_t value, std::size_t size) {
    for (; size != 0; --size, value >>= 8) bytes += static_cast<char>(value);
  }
  void length(std::size_t value) {
    if (value < 64) return number(value, 1);
    const std::size_t size = value < 1 << 14 ? 2 : value >> 32 == 0 ? 4 : 8;
    if (size > 2) number(size == 4 ? length_in_4_bytes : length_in_8_bytes, 1);
    number(__builtin_bswap64(size == 2 ? value | 1 << 14 : value) >> (64 - 8 * size), size);
  }
  void text(std::string_view value) {
    if (bytes.size() + value.size() > most) throw Overflow();
    length(value.size());
    bytes += value;
  }
  void begin(DumpType type) { number(static_cast<std::uint64_t>(type), 1); }

  std::size_t most;
  std::string bytes;
};

[[noreturn]] void refuse_dump() { refuse("Bad data format"); }

class DumpReader {
 public:
  explicit DumpReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool has_more() const { return !rest_.empty(); }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) refuse_dump();
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }
  unsigned byte() { return static_cast<unsigned char>(take(1)[0]); }
  /// Of 1 to 8 bytes, the lowest first.
  std::uint64_t number(std::size_t size) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }
  std::string integer(std::size_t size) { return signed_text(number(size), 8 * size); }

  std::size_t length() { return length_from(byte()); }

  std::string text(Call& call) {
    const unsigned first = byte();
    if (first < integer_text) return std::string(take(length_from(first)));
    if (first < compressed_text) return integer(std::size_t{1} << (first - integer_text));
    if (first != compressed_text) refuse_dump();
    const std::size_t packed = length();
    const std::size_t size = length();
    call.check_text_size(size);
    return DumpReader(take(packed)).expand(call.m, size);
  }

  /// Visits the texts of a listpack.
  template <class Visit>
  void unpack(Visit visit) {
    constexpr std::size_t header = 6;
    constexpr unsigned end = 0xFF;
    take(header);
    for (std::size_t before = rest_.size(), first = 0; (first = byte()) != end;
         before = rest_.size()) {
      visit(packed_text(first));
      // Each is followed by its own size, seven bits to a byte.
      const std::size_t size = before - rest_.size();
      take(size < 128 ? 1 : size < 16383 ? 2 : size < 2097151 ? 3 : size < 268435455 ? 4 : 5);
    }
  }

 private:
  static std::string signed_text(std::uint64_t value, std::size_t bits) {
    return std::to_string(static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits));
  }

  std::size_t length_from(unsigned first) {
    if (first < 64) return first;
    if (first < 128) return (first - 64) << 8 | byte();
    if (first > length_in_8_bytes) refuse_dump();
    return first == length_in_4_bytes ? __builtin_bswap64(number(4)) >> 32
                                      : __builtin_bswap64(number(8));
  }

  /// The number of ones that the first byte starts with gives the form.
  std::string packed_text(std::size_t first) {
    if (first < 0x80) return std::to_string(first);
    if (first < 0xC0) return std::string(take(first - 0x80));
    if (first < 0xE0) return signed_text(first << 8 | byte(), 13);
    if (first < 0xF0) return std::string(take((first - 0xE0) << 8 | byte()));
    if (first == 0xF0) return std::string(take(number(4)));
    if (first > 0xF4) refuse_dump();
    return integer(first == 0xF4 ? 8 : first - 0xF1 + 2);
  }

  /// LZF: runs of plain bytes, and repeats of earlier ones.
  std::string expand(Mutator& m, std::size_t size) {
    std::string text;
    for (; has_more() && text.size() <= size; m.poll()) {
      const std::size_t control = byte();
      std::size_t count = control >> 5;
      if (count == 0) {
        text += take(control + 1);
        continue;
      }
      if (count == 7) count += byte();
      const std::size_t distance = ((control & 31) << 8 | byte()) + 1;
      if (distance > text.size()) refuse_dump();
      for (count += 2; count != 0; --count) text += text[text.size() - distance];
    }
    if (text.size() != size) refuse_dump();
    return text;
  }

  std::string_view rest_;
};

/// Visits the texts of a collection in order. A score is one too.
template <class Visit>
void read_texts(Call& call, DumpReader& reader, DumpType type, Visit visit) {
  if (type == DumpType::packed_hash || type == DumpType::packed_sorted_set) {
    return DumpReader(reader.text(call)).unpack(visit);
  }
  if (type == DumpType::integer_set) {
    const std::string bytes = reader.text(call);
    DumpReader integers(bytes);
    const std::size_t width = integers.number(4);
    if (width != 2 && width != 4 && width != 8) refuse_dump();
    for (std::size_t left = integers.number(4); left != 0; --left) visit(integers.integer(width));
    return;
  }
  for (std::size_t left = reader.length(); left != 0; --left) {
    constexpr std::size_t plain_node = 1;
    if (type == DumpType::packed_list && reader.length() != plain_node) {
      DumpReader(reader.text(call)).unpack(visit);
      continue;
    }
    visit(reader.text(call));
    if (type == DumpType::hash) visit(reader.text(call));
    if (type == DumpType::sorted_set) visit(text_of_score(std::bit_cast<double>(reader.number(8))));
  }
}

/// `add(collection, first, last)` is called for each member, which has `arity` texts. It returns
/// false if that is there already.
template <class T, class Add>
Ref<Any> read_collection(Call& call, DumpReader& reader, DumpType type, std::size_t arity,
                         Add add) {
  const Ref<T> collection = call.m.make<T>();
  std::size_t count = 0;
  std::string first;
  read_texts(call, reader, type, [&](std::string text) {
    if (++count % arity != 0) return first.swap(text);
    if (!add(collection, first, text)) refuse_dump();
    call.admit(collection->cost);
  });
  if (count == 0 || count % arity != 0) refuse_dump();
  return collection;
}

Ref<Any> read_value(Call& call, DumpReader& reader) {
  using Piece = const std::string&;
  Mutator& m = call.m;
  switch (const auto type = static_cast<DumpType>(reader.byte())) {
    case DumpType::string: {
      const std::string text = reader.text(call);
      call.admit(text.size());
      return String::make(m, text);
    }
    case DumpType::list:
    case DumpType::packed_list:
      return read_collection<List>(call, reader, type, 1, [&](Ref<List> list, Piece, Piece text) {
        return list->push(m, End::right, String::make(m, text)), true;
      });
    case DumpType::set:
    case DumpType::integer_set:
      return read_collection<Set>(call, reader, type, 1, [&](Ref<Set> set, Piece, Piece member) {
        return !member_of(set, member) && (set->add(m, member), true);
      });
    case DumpType::hash:
    case DumpType::packed_hash:
      return read_collection<Hash>(
          call, reader, type, 2,
          [&](Ref<Hash> hash, Piece field, Piece value) { return hash->put(m, field, value); });
    case DumpType::sorted_set:
    case DumpType::packed_sorted_set:
      return read_collection<SortedSet>(
          call, reader, type, 2, [&](Ref<SortedSet> set, Piece member, Piece score) {
            return !member_of(set, member) && (set->add(m, member, score_of(score)), true);
          });
  }
  refuse_dump();
}

}  // namespace

std::string dump_of(Mutator& m, Ref<Any> object, std::size_t most) {
  DumpWriter out{most, {}};
  const auto write_members = [&](DumpType type, auto collection, auto write_rest) {
    out.begin(type);
    out.length(collection->size());
    collection->members.for_each(m, [&](auto node) {
      out.text(node->key->view());
      write_rest(node);
    });
  };
  if (const Text text = text_of(object)) {
    out.begin(DumpType::string);
    out.text(*text);
  } else if (const auto list = object.as<List>()) {
    out.begin(DumpType::list);
    out.length(list->size());
    for (std::size_t i = 0; i < list->size(); ++i, m.poll()) out.text(list->elements[i]->view());
  } else if (const auto set = object.as<Set>()) {
    write_members(DumpType::set, set, [](auto /*node*/) {});
  } else if (const auto hash = object.as<Hash>()) {
    write_members(DumpType::hash, hash, [&](auto node) { out.text(node->value->view()); });
  } else {
    write_members(DumpType::sorted_set, object.as<SortedSet>(),
                  [&](auto node) { out.number(std::bit_cast<std::uint64_t>(node->score), 8); });
  }
  out.number(dump_version, version_bytes);
  out.number(checksum_of(m, out.bytes), checksum_bytes);
  return std::move(out.bytes);
}

Ref<Any> value_of_dump(Call& call, std::string_view dump) {
  constexpr std::size_t footer_bytes = version_bytes + checksum_bytes;
  const std::size_t size = dump.size() - std::min(dump.size(), footer_bytes);
  if (DumpReader footer(dump.substr(size));
      dump.size() < footer_bytes || footer.number(version_bytes) > dump_version ||
      footer.number(checksum_bytes) != checksum_of(call.m, dump.substr(0, size + version_bytes))) {
    refuse("DUMP payload version or checksum are wrong");
  }
  DumpReader reader(dump.substr(0, size));
  return read_value(call, reader);
}

}  // namespace tessera::cache
