#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

End end_named(std::string_view word) {
  if (!is_word(word, "left") && !is_word(word, "right")) refuse_syntax();
  return is_word(word, "left") ? End::left : End::right;
}

template <End end, bool creates>
void push(Call& call) {
  Change<List> change(call);
  if (!change.get() && !creates) return call.reply.integer(0);
  const Ref<List> list = change.edit();
  for (const std::string_view word : call.words.subspan(2)) {
    list->push(call.m, end, String::make(call.m, word));
  }
  call.reply.integer(list->size());
}

/// Answers with each element that it takes from a list that has them.
void take_elements(Call& call, Change<List>& change, End end, std::size_t count) {
  for (; count != 0; --count, call.m.poll()) {
    call.reply_text(change.get()->elements.from(end));
    change.edit()->pop(end);
  }
  change.get()->elements.trim(call.m);
}

void take_array(Call& call, Change<List>& change, End end, std::size_t most) {
  const std::size_t count = std::min(most, change.get()->size());
  call.reply.array(count);
  take_elements(call, change, end, count);
}

template <End end>
void pop(Call& call) {
  if (call.words.size() > 3) refuse_arity(call.name);
  const bool counted = call.words.size() == 3;
  const std::size_t count = counted ? count_of(call.words[2]) : 1;
  Change<List> change(call);
  if (!change.get()) return counted ? call.reply.null_array() : call.reply.null();
  counted ? take_array(call, change, end, count) : take_elements(call, change, end, 1);
}

void lmpop(Call& call) {
  const std::size_t keys = count_of(call.words[1], 1, "numkeys should be greater than 0");
  if (keys + 2 >= call.words.size()) refuse_syntax();
  OptionReader options(call.words, keys + 2);
  const End end = end_named(options.next());
  const std::size_t count =
      options.take("count", 1) ? count_of(options.next(), 1, "count should be greater than 0") : 1;
  if (options.has_more()) refuse_syntax();
  for (const HashedText& key : call.keys) {
    call.m.poll();
    Change<List> change(call, key);
    if (!change.get()) continue;
    call.reply.array(2);
    call.reply.bulk(key.text());
    return take_array(call, change, end, count);
  }
  call.reply.null_array();
}

void move_element(Call& call, End from, End to) {
  Change<List> source(call);
  if (!source.get()) return call.reply.null();
  // Adding comes first, since it can fail.
  const Ref<String> text = source.get()->elements.from(from);
  if (call.words[1] == call.words[2]) {
    source.edit()->push(call.m, to, text);
  } else {
    Change<List>(call, call.keys[1]).edit()->push(call.m, to, text);
  }
  take_elements(call, source, from, 1);
}

void lmove(Call& call) { move_element(call, end_named(call.words[3]), end_named(call.words[4])); }
void rpoplpush(Call& call) { move_element(call, End::right, End::left); }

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
  const auto [from, count] = range.within(size_of(list));
  call.reply.array(count);
  for (std::size_t i = 0; i < count; ++i, call.m.poll()) call.reply_text(list->elements[from + i]);
}

void ltrim(Call& call) {
  const Range range(call);
  Change<List> change(call);
  if (change.get()) {
    const Ref<List> list = change.edit();
    const auto [from, count] = range.within(list->size());
    for (std::size_t i = 0; i < from; ++i, call.m.poll()) list->pop(End::left);
    for (; list->size() > count; call.m.poll()) list->pop(End::right);
    list->elements.trim(call.m);
  }
  call.reply.ok();
}

std::optional<std::size_t> index_in(Ref<List> list, std::string_view word) {
  const std::int64_t given = integer_of(word);
  const std::size_t index = static_cast<std::size_t>(given) + (given < 0 ? list->size() : 0);
  return index < list->size() ? std::optional(index) : std::nullopt;
}

void lindex(Call& call) {
  const Ref<List> list = call.read<List>(call.keys[0]);
  const auto index = list ? index_in(list, call.words[2]) : std::nullopt;
  index ? call.reply_text(list->elements[*index]) : call.reply.null();
}

void lset(Call& call) {
  Change<List> change(call);
  if (!change.get()) refuse("no such key");
  const auto index = index_in(change.get(), call.words[2]);
  if (!index) refuse("index out of range");
  const Ref<String> text = String::make(call.m, call.words[3]);
  const Ref<List> list = change.edit();
  list->cost += List::cost_of(text) - List::cost_of(list->elements[*index]);
  list->elements[*index] = text;
  call.reply.ok();
}

void linsert(Call& call) {
  const bool is_after = is_word(call.words[2], "after");
  if (!is_after && !is_word(call.words[2], "before")) refuse_syntax();
  Change<List> change(call);
  const Ref<List> list = change.get();
  if (!list) return call.reply.integer(0);
  const std::size_t size = list->size();
  std::size_t at = 0;
  for (; at < size && list->elements[at]->view() != call.words[3]; ++at) call.m.poll();
  if (at == size) return call.reply.integer(-1);
  if (is_after) ++at;

  // It comes in at the nearer end, and the elements between move out.
  const End end = at < size / 2 ? End::left : End::right;
  const std::size_t depth = end == End::left ? at : size - at;
  const Ref<String> text = String::make(call.m, call.words[4]);
  change.edit()->push(call.m, end, text);
  for (std::size_t i = 0; i < depth; ++i, call.m.poll()) {
    list->elements.from(end, i) = list->elements.from(end, i + 1);
  }
  list->elements.from(end, depth) = text;
  call.reply.integer(size + 1);
}

std::size_t magnitude(std::int64_t value) {
  const auto bits = static_cast<std::size_t>(value);
  return value < 0 ? 0 - bits : bits;
}

void lrem(Call& call) {
  const std::int64_t given = integer_of(call.words[2]);
  const std::size_t most = given == 0 ? SIZE_MAX : magnitude(given);
  const End end = given < 0 ? End::right : End::left;
  Change<List> change(call);
  if (!change.get()) return call.reply.integer(0);
  Deque<String>& elements = change.get()->elements;
  // Only the elements that were searched move, so a match near the end that it starts from is
  // cheap.
  std::size_t searched = 0;
  std::size_t removed = 0;
  for (; searched < elements.size() && removed < most; ++searched, call.m.poll()) {
    Field<String>& slot = elements.from(end, searched);
    if (slot->view() != call.words[3]) continue;
    change.edit()->cost -= List::cost_of(slot);
    slot = nullptr;
    ++removed;
  }
  for (std::size_t from = searched, to = searched; removed != 0 && from-- != 0; call.m.poll()) {
    if (const Ref<String> kept = elements.from(end, from)) elements.from(end, --to) = kept;
  }
  for (std::size_t i = 0; i < removed; ++i, call.m.poll()) elements.pop(end);
  elements.trim(call.m);
  call.reply.integer(removed);
}

void lpos(Call& call) {
  std::int64_t rank = 1;
  std::optional<std::size_t> count;  // Zero means all, here and in `reach`.
  std::size_t reach = 0;
  for (OptionReader options(call.words, 3); options.has_more();) {
    if (options.take("rank", 1)) {
      rank = integer_of(options.next());
      if (rank == 0) {
        refuse(
            "RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use "
            "negative to start from the end of the list");
      }
    } else if (options.take("count", 1)) {
      count = count_of(options.next(), 0, "COUNT can't be negative");
    } else if (options.take("maxlen", 1)) {
      reach = count_of(options.next(), 0, "MAXLEN can't be negative");
    } else {
      refuse_syntax();
    }
  }
  const Ref<List> list = call.read<List>(call.keys[0]);
  const std::size_t size = size_of(list);
  const auto write_matches = [&] {
    std::size_t matches = 0;
    std::size_t written = 0;
    for (std::size_t i = 0; i < size && (reach == 0 || i < reach); ++i, call.m.poll()) {
      const std::size_t at = rank < 0 ? size - 1 - i : i;
      if (list->elements[at]->view() != call.words[2] || ++matches < magnitude(rank)) continue;
      call.reply.integer(at);
      if (++written == count.value_or(1)) break;
    }
    return written;
  };
  if (count) return call.reply.array_of(write_matches);
  if (write_matches() == 0) call.reply.null();
}

}  // namespace

CommandGroup list_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"lindex", 3, first, lindex},
      {"linsert", 5, first, linsert, grows},
      {"llen", 2, first, reply_size<List>},
      {"lmove", 5, first_two, lmove, grows},
      {"lmpop", -4, counted, lmpop, writes},
      {"lpop", -2, first, pop<End::left>, writes},
      {"lpos", -3, first, lpos},
      {"lpush", -3, first, push<End::left, true>, grows},
      {"lpushx", -3, first, push<End::left, false>, grows},
      {"lrange", 4, first, lrange},
      {"lrem", 4, first, lrem, writes},
      {"lset", 4, first, lset, grows},
      {"ltrim", 4, first, ltrim, writes},
      {"rpop", -2, first, pop<End::right>, writes},
      {"rpoplpush", 3, first_two, rpoplpush, grows},
      {"rpush", -3, first, push<End::right, true>, grows},
      {"rpushx", -3, first, push<End::right, false>, grows},
  });
  return {"list", commands};
}

}  // namespace tessera::cache
