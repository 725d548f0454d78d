// Text as bits, which count from the first byte's highest.
#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

/// Zero past the end.
unsigned bit_at(std::string_view text, std::size_t offset) {
  if (offset / 8 >= text.size()) return 0;
  return static_cast<unsigned char>(text[offset / 8]) >> (7 - offset % 8) & 1U;
}

void put_bit(std::span<char> text, std::size_t offset, bool value) {
  const int mask = 0x80 >> offset % 8;
  char& byte = text[offset / 8];
  byte = static_cast<char>(value ? byte | mask : byte & ~mask);
}

/// The 64 bits from an offset that is a multiple of 8, in no particular order.
std::uint64_t word_at(std::string_view text, std::size_t offset) {
  std::uint64_t word = 0;
  std::memcpy(&word, &text[offset / 8], sizeof word);
  return word;
}

std::size_t offset_of(const Call& call, std::string_view word, std::size_t unit = 1) {
  const auto last = static_cast<std::int64_t>((8 * call.longest_text() - 1) / unit);
  return unit * static_cast<std::size_t>(
                    integer_in(word, 0, last, "bit offset is not an integer or out of range"));
}

void getbit(Call& call) {
  const std::size_t offset = offset_of(call, call.words[2]);
  call.reply.integer(bit_at(call.read_text(call.keys[0]).value_or(""), offset));
}

/// A field of bits in the text of the first key.
struct BitField {
  [[nodiscard]] std::size_t bytes_needed() const { return (offset + width + 7) / 8; }

  [[nodiscard]] std::int64_t value_of(std::uint64_t bits) const {
    const std::size_t spare = 64 - width;
    return is_signed ? static_cast<std::int64_t>(bits << spare) >> spare
                     : static_cast<std::int64_t>(bits << spare >> spare);
  }

  [[nodiscard]] std::int64_t get(std::string_view text) const {
    std::uint64_t bits = 0;
    for (std::size_t i = 0; i < width; ++i) bits = bits << 1 | bit_at(text, offset + i);
    return value_of(bits);
  }

  void put(Call& call, std::int64_t value) const {
    const std::span<char> text = call.writable_text(call.keys[0], bytes_needed());
    for (std::size_t i = 0; i < width; ++i) {
      put_bit(text, offset + i, (value >> (width - 1 - i) & 1) != 0);
    }
    call.db.note_change(call.keys[0], 0);
  }

  std::size_t offset = 0;
  std::size_t width = 1;
  bool is_signed = false;
};

void setbit(Call& call) {
  const BitField bit{offset_of(call, call.words[2])};
  const std::int64_t value =
      integer_in(call.words[3], 0, 1, "bit is not an integer or out of range");
  const std::string_view text = call.find_text(call.keys[0]).value_or("");
  const std::int64_t before = bit.get(text);
  if (before != value || text.size() < bit.bytes_needed()) bit.put(call, value);
  call.reply.integer(before);
}

/// Indices of bytes or bits, both included, which may count from the end.
struct BitRange {
  void set_unit(std::string_view word) {
    if (!is_word(word, "bit") && !is_word(word, "byte")) refuse_syntax();
    unit = is_word(word, "bit") ? 1 : 8;
  }

  /// The first bit, and the one after the last.
  [[nodiscard]] std::pair<std::size_t, std::size_t> within(std::string_view text) const {
    const std::int64_t size = 8 * std::ssize(text) / unit;
    const auto place = [&](std::int64_t index) {
      return index < 0 ? std::max(index + size, 0L) : index;
    };
    const std::int64_t last = std::min(place(to), size - 1);
    if (place(from) > last) return {0, 0};
    return {place(from) * unit, (last + 1) * unit};
  }

  std::int64_t from = 0;
  std::int64_t to = -1;
  std::int64_t unit = 8;
};

void bitcount(Call& call) {
  const Text text = call.read_text(call.keys[0]);
  if (!text) return call.reply.integer(0);
  BitRange range;
  if (call.words.size() == 3 || call.words.size() > 5) refuse_syntax();
  if (call.words.size() > 3) range = {integer_of(call.words[2]), integer_of(call.words[3])};
  if (range.from < 0 && range.to < range.from) return call.reply.integer(0);
  if (call.words.size() == 5) range.set_unit(call.words[4]);
  std::size_t count = 0;
  for (auto [at, end] = range.within(*text); at < end; call.m.poll()) {
    if (at % 8 == 0 && end - at >= 64) {
      count += static_cast<std::size_t>(std::popcount(word_at(*text, at)));
      at += 64;
    } else {
      count += bit_at(*text, at++);
    }
  }
  call.reply.integer(count);
}

void bitpos(Call& call) {
  const std::int64_t wanted = integer_of(call.words[2]);
  if (wanted != 0 && wanted != 1) refuse("The bit argument must be 1 or 0.");
  const Text text = call.read_text(call.keys[0]);
  if (!text) return call.reply.integer(-wanted);
  if (call.words.size() > 6) refuse_syntax();
  const bool has_end = call.words.size() > 4;
  BitRange range;
  if (call.words.size() > 3) range.from = integer_of(call.words[3]);
  if (call.words.size() > 5) range.set_unit(call.words[5]);
  if (has_end) range.to = integer_of(call.words[4]);
  const std::uint64_t without = wanted == 0 ? ~std::uint64_t{0} : 0;
  auto [at, end] = range.within(*text);
  for (; at < end; call.m.poll()) {
    if (at % 8 == 0 && end - at >= 64 && word_at(*text, at) == without) {
      at += 64;
    } else if (bit_at(*text, at++) == wanted) {
      return call.reply.integer(at - 1);
    }
  }
  // With no end given, the text is taken to go on in zeros.
  wanted == 0 && !has_end && end != 0 ? call.reply.integer(end) : call.reply.integer(-1);
}

template <class Operation>
void combine(std::string& result, std::string_view text, Operation operation) {
  std::ranges::transform(text, result, result.begin(), operation);
}

void bitop(Call& call) {
  const auto is = [&](std::string_view lower) { return is_word(call.words[1], lower); };
  if (!is("and") && !is("or") && !is("xor") && !is("not")) refuse_syntax();
  if (is("not") && call.keys.size() != 2)
    refuse("BITOP NOT must be called with a single source key.");
  const std::vector<RepeatedKey> sources = distinct(call.keys.subspan(1));
  std::size_t longest = 0;
  std::size_t shortest = SIZE_MAX;
  for (const RepeatedKey& source : sources) {
    const std::size_t size = call.read_text(*source.key).value_or("").size();
    longest = std::max(longest, size);
    shortest = std::min(shortest, size);
    call.m.poll();
  }
  if (longest == 0) {
    call.db.erase(call.keys[0], call.now);
    return call.reply.integer(0);
  }
  call.admit(longest);
  std::string result(is("and") || is("not") ? shortest : 0, '\xff');
  result.resize(longest);
  for (const auto& [key, times] : sources) {
    const std::string_view text = call.find_text(*key).value_or("");
    if (is("and")) {
      combine(result, text, std::bit_and<char>());
    } else if (is("or")) {
      combine(result, text, std::bit_or<char>());
    } else if (times % 2 != 0) {
      combine(result, text, std::bit_xor<char>());
    }
    call.m.poll();
  }
  call.db.replace(call.m, call.keys[0], String::make(call.m, result), call.now);
  call.reply.integer(longest);
}

struct FieldStep {
  enum class Action : std::uint8_t { get, set, add };
  enum class Excess : std::uint8_t { wraps, saturates, fails };

  /// None if it fails.
  [[nodiscard]] std::optional<std::int64_t> value_after(std::int64_t before) const {
    const std::int64_t most = max_integer >> (64 - field.width - (field.is_signed ? 0 : 1));
    const std::int64_t least = field.is_signed ? -most - 1 : 0;
    std::int64_t value = 0;
    const bool is_beyond =
        __builtin_add_overflow(action == Action::add ? before : 0, amount, &value);
    if (!is_beyond && value >= least && value <= most) return value;
    if (excess == Excess::fails) return std::nullopt;
    if (excess == Excess::wraps) return field.value_of(static_cast<std::uint64_t>(value));
    // What an unsigned field is set to is read as unsigned too.
    return amount > 0 || (action == Action::set && !field.is_signed) ? most : least;
  }

  Action action;
  Excess excess;
  BitField field;
  std::int64_t amount;
};

BitField field_of(const Call& call, OptionReader& options) {
  const std::string_view type = options.next();
  const bool is_signed = type.starts_with('i');
  const auto width = static_cast<std::size_t>(
      integer_in(is_signed || type.starts_with('u') ? type.substr(1) : "", 1, is_signed ? 64 : 63,
                 "Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported "
                 "but i64 is."));
  const std::string_view offset = options.next();
  return {
      offset.starts_with('#') ? offset_of(call, offset.substr(1), width) : offset_of(call, offset),
      width, is_signed};
}

std::vector<FieldStep> field_steps(const Call& call) {
  using enum FieldStep::Excess;
  std::vector<FieldStep> steps;
  FieldStep::Excess excess = wraps;
  for (OptionReader options(call.words, 2); options.has_more();) {
    if (options.take("get", 2)) {
      steps.push_back({FieldStep::Action::get, excess, field_of(call, options), 0});
    } else if (const bool sets = options.take("set", 3); sets || options.take("incrby", 3)) {
      steps.push_back({sets ? FieldStep::Action::set : FieldStep::Action::add, excess,
                       field_of(call, options), integer_of(options.next())});
    } else if (!options.take("overflow", 1)) {
      refuse_syntax();
    } else if (options.take("wrap")) {
      excess = wraps;
    } else if (options.take("sat")) {
      excess = saturates;
    } else if (options.take("fail")) {
      excess = fails;
    } else {
      refuse("Invalid OVERFLOW type specified");
    }
  }
  return steps;
}

template <bool may_write>
void bitfield(Call& call) {
  const std::vector<FieldStep> steps = field_steps(call);
  std::size_t needed = 0;
  for (const FieldStep& step : steps) {
    if (step.action != FieldStep::Action::get) needed = std::max(needed, step.field.bytes_needed());
  }
  if (!may_write && needed != 0) refuse("BITFIELD_RO only supports the GET subcommand");
  const HashedText& key = call.keys[0];
  if (call.read_text(key).value_or("").size() < needed) call.writable_text(key, needed);
  call.reply.array(steps.size());
  for (const FieldStep& step : steps) {
    const std::int64_t before = step.field.get(call.find_text(key).value_or(""));
    if (step.action == FieldStep::Action::get) {
      call.reply.integer(before);
    } else if (const auto after = step.value_after(before)) {
      if (*after != before) step.field.put(call, *after);
      call.reply.integer(step.action == FieldStep::Action::set ? before : *after);
    } else {
      call.reply.null();
    }
    call.m.poll();
  }
}

}  // namespace

CommandGroup bit_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"bitcount", -2, first, bitcount},
      {"bitfield", -2, first, bitfield<true>, grows},
      {"bitfield_ro", -2, first, bitfield<false>},
      {"bitop", -4, {2, -1, 1}, bitop, grows},
      {"bitpos", -3, first, bitpos},
      {"getbit", 3, first, getbit},
      {"setbit", 4, first, setbit, grows},
  });
  return {"bitmap", commands};
}

}  // namespace tessera::cache
