#include <bit>

#include "bench/cache/call.hpp"

namespace tessera::cache {
namespace {

enum class End : bool { left, right };

std::size_t cost_of_element(Ref<String> text) { return 16 + cost_of_text(text->size()); }

void resize_ring(Mutator& m, Ref<List> list, std::size_t length) {
  const Ref<List::Ring> ring = m.make_array<Field<String>>(length);
  for (std::size_t i = 0; i < list->count; ++i, m.poll()) ring[i] = list->at(i);
  list->ring = ring;
  list->first = 0;
}

/// As `trim` is for a map.
void trim_ring(Mutator& m, Ref<List> list) {
  if (list->count == 0 || list->count >= list->ring->size() / 8) return;
  try {
    resize_ring(m, list, std::bit_ceil(2 * list->count));
  } catch (const OutOfMemory&) {
  }
}

Field<String>& end_of(const List& list, End end) {
  return list.at(end == End::left ? 0 : list.count - 1);
}

/// Takes away an end's slot, whose element has been accounted for.
void shorten(List& list, End end) {
  end_of(list, end) = nullptr;
  if (end == End::left) ++list.first;
  --list.count;
}

void drop(Call& call, Change<List>& change, End end) {
  change.refund(cost_of_element(end_of(*change.object, end)));
  shorten(*change.object, end);
  call.m.poll();
}

template <End end, bool creates>
void push(Call& call) {
  Change<List> change(call);
  const Ref<List>& list = change.object;
  if (!list && !creates) return call.reply.integer(0);
  change.create();
  for (const std::string_view word : call.words.subspan(2)) {
    if (!list->ring || list->count == list->ring->size()) {
      resize_ring(call.m, list, std::max<std::size_t>(4, 2 * list->count));
    }
    const Ref<String> text = String::make(call.m, word);
    if (end == End::left) --list->first;
    ++list->count;
    end_of(*list, end) = text;
    change.charge(cost_of_element(text));
  }
  call.reply.integer(list->count);
}

template <End end>
void pop(Call& call) {
  if (call.words.size() > 3) refuse_arity(call.name);
  const bool counted = call.words.size() == 3;
  std::size_t count = counted ? count_of(call.words[2]) : 1;
  Change<List> change(call);
  if (!change.object) return counted ? call.reply.null_array() : call.reply.null();
  count = std::min(count, change.object->count);
  if (counted) call.reply.array(count);
  for (; count != 0; --count) {
    call.reply_text(end_of(*change.object, end));
    drop(call, change, end);
  }
  trim_ring(call.m, change.object);
}

std::size_t length_of(Ref<List> list) { return list ? list->count : 0; }

/// The third and fourth words: indices, both included, which may count from the end.
class Range {
 public:
  explicit Range(const Call& call)
      : from_(integer_of(call.words[2])), to_(integer_of(call.words[3])) {}

  /// The first index and the number of elements.
  [[nodiscard]] std::pair<std::size_t, std::size_t> within(std::size_t length) const {
    const auto size = static_cast<std::int64_t>(length);
    const std::int64_t from = from_ < 0 ? std::max(from_ + size, 0L) : from_;
    const std::int64_t to = to_ < 0 ? to_ + size : std::min(to_, size - 1);
    if (from > to) return {0, 0};
    return {from, to - from + 1};
  }

 private:
  std::int64_t from_;
  std::int64_t to_;
};

void lrange(Call& call) {
  const Range range(call);
  const Ref<List> list = call.read<List>(call.keys[0]);
  const auto [from, count] = range.within(length_of(list));
  call.reply.array(count);
  for (std::size_t i = 0; i < count; ++i, call.m.poll()) call.reply_text(list->at(from + i));
}

void ltrim(Call& call) {
  const Range range(call);
  Change<List> change(call);
  if (change.object) {
    const auto [from, count] = range.within(change.object->count);
    for (std::size_t i = 0; i < from; ++i) drop(call, change, End::left);
    while (change.object->count > count) drop(call, change, End::right);
    trim_ring(call.m, change.object);
  }
  call.reply.ok();
}

std::optional<std::size_t> index_in(Ref<List> list, std::string_view word) {
  const std::int64_t given = integer_of(word);
  const std::size_t index = static_cast<std::size_t>(given) + (given < 0 ? list->count : 0);
  return index < list->count ? std::optional(index) : std::nullopt;
}

void lindex(Call& call) {
  const Ref<List> list = call.read<List>(call.keys[0]);
  const auto index = list ? index_in(list, call.words[2]) : std::nullopt;
  index ? call.reply_text(list->at(*index)) : call.reply.null();
}

void lset(Call& call) {
  Change<List> change(call);
  if (!change.object) refuse("no such key");
  const auto index = index_in(change.object, call.words[2]);
  if (!index) refuse("index out of range");
  const Ref<String> text = String::make(call.m, call.words[3]);
  Field<String>& slot = change.object->at(*index);
  change.charge(cost_of_element(text) - cost_of_element(slot));
  slot = text;
  call.reply.ok();
}

void lrem(Call& call) {
  const std::int64_t given = integer_of(call.words[2]);
  const auto bits = static_cast<std::size_t>(given);
  const std::size_t most = given == 0 ? SIZE_MAX : given < 0 ? 0 - bits : bits;
  Change<List> change(call);
  const Ref<List>& list = change.object;
  const std::size_t length = length_of(list);
  const auto nth = [&](std::size_t i) -> auto& { return list->at(given < 0 ? length - 1 - i : i); };
  // Only the elements that were searched move, so a match near the end that it starts from is
  // cheap.
  std::size_t searched = 0;
  std::size_t removed = 0;
  for (; searched < length && removed < most; ++searched, call.m.poll()) {
    if (nth(searched)->view() != call.words[3]) continue;
    change.refund(cost_of_element(nth(searched)));
    nth(searched) = nullptr;
    ++removed;
  }
  for (std::size_t from = searched, to = searched; removed != 0 && from-- != 0; call.m.poll()) {
    if (nth(from)) nth(--to) = nth(from);
  }
  for (std::size_t i = 0; i < removed; ++i, call.m.poll()) {
    shorten(*list, given < 0 ? End::right : End::left);
  }
  if (list) trim_ring(call.m, list);
  call.reply.integer(removed);
}

}  // namespace

std::span<const Command> list_commands() {
  using enum Command::Keys;
  using enum Command::Memory;
  static constexpr auto commands = std::to_array<Command>({
      {"lindex", 3, first, lindex},
      {"llen", 2, first, reply_size<List>},
      {"lpop", -2, first, pop<End::left>},
      {"lpush", -3, first, push<End::left, true>, takes},
      {"lpushx", -3, first, push<End::left, false>, takes},
      {"lrange", 4, first, lrange},
      {"lrem", 4, first, lrem},
      {"lset", 4, first, lset, takes},
      {"ltrim", 4, first, ltrim},
      {"rpop", -2, first, pop<End::right>},
      {"rpush", -3, first, push<End::right, true>, takes},
      {"rpushx", -3, first, push<End::right, false>, takes},
  });
  return commands;
}

}  // namespace tessera::cache
