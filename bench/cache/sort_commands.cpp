// SORT takes every lock, since its patterns can name any key.
#include <cmath>

#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

/// Names a key, or with `->` a field of a hash, in which an element takes the place of `*`.
class KeyPattern {
 public:
  explicit KeyPattern(std::string_view text) : text_(text), star_(text.find('*')) {
    const std::size_t arrow = text.find("->", star_);
    if (arrow == std::string_view::npos || arrow + 2 == text.size()) return;
    field_.emplace(text.substr(arrow + 2));
    text_ = text.substr(0, arrow);
  }

  [[nodiscard]] bool has_star() const { return star_ != std::string_view::npos; }

  Text find(Call& call, std::string_view element, Effort& effort) const {
    constexpr std::size_t steps_to_find = 16;
    effort.spend(steps_to_find + text_.size() + element.size() +
                 (field_ ? field_->text().size() : 0));
    call.m.poll();
    if (!has_star()) return text_ == "#" ? Text(element) : std::nullopt;
    const std::string key =
        std::string(text_.substr(0, star_)).append(element).append(text_.substr(star_ + 1));
    const Item* const item = call.use(key);
    if (item == nullptr) return std::nullopt;
    if (!field_) return text_of(item->object);
    const Ref<Hash::Node> node = member_of(item->object.as<Hash>(), *field_);
    return node ? Text(node->value->view()) : std::nullopt;
  }

 private:
  std::string_view text_;
  std::size_t star_;
  std::optional<HashedText> field_;
};

struct SortOptions {
  SortOptions(WordSpan words, bool may_store) {
    for (OptionReader options(words, 2); options.has_more();) {
      if (options.take("asc")) {
        descends = false;
      } else if (options.take("desc")) {
        descends = true;
      } else if (options.take("alpha")) {
        is_textual = true;
      } else if (options.take("limit", 2)) {
        skipped = static_cast<std::size_t>(std::max(integer_of(options.next()), 0L));
        most = static_cast<std::size_t>(integer_of(options.next()));
      } else if (may_store && options.take("store", 1)) {
        destination = options.next();
      } else if (options.take("by", 1)) {
        sorts &= by.emplace(options.next()).has_star();
      } else if (options.take("get", 1)) {
        gets.emplace_back(options.next());
      } else {
        refuse_syntax();
      }
    }
  }

  bool sorts = true;
  bool descends = false;
  bool is_textual = false;
  std::size_t skipped = 0;
  std::size_t most = SIZE_MAX;
  std::optional<KeyPattern> by;
  std::vector<KeyPattern> gets;
  Text destination;
};

/// Outside the heap, so that sorting holds up no collection.
struct Row {
  double number = 0;
  std::optional<std::string> weight;
  std::string element;
};

/// A sorted set's come with their scores.
std::vector<Row> rows_of(Mutator& m, Ref<Any> object) {
  std::vector<Row> rows;
  const auto add = [&](Ref<String> text, double number) {
    rows.push_back({number, std::nullopt, std::string(text->view())});
  };
  if (const auto list = object.as<List>()) {
    for (std::size_t i = 0; i < list->size(); ++i, m.poll()) add(list->elements[i], 0);
  } else if (const auto set = object.as<Set>()) {
    set->members.for_each(m, [&](Ref<Set::Node> node) { add(node->key, 0); });
  } else if (const auto sorted = object.as<SortedSet>()) {
    sorted->members.for_each(m, [&](Ref<SortedSet::Node> node) { add(node->key, node->score); });
  } else if (object) {
    refuse_type();
  }
  return rows;
}

double weight_of(std::string_view word) {
  const std::string text(word);
  char* end = nullptr;
  errno = 0;
  const double number = std::strtod(text.c_str(), &end);
  if (*end != 0 || errno == ERANGE || std::isnan(number)) {
    refuse("One or more scores can't be converted into double");
  }
  return number;
}

void weigh(Call& call, const SortOptions& options, Row& row, Effort& effort) {
  const Text weight = options.by ? options.by->find(call, row.element, effort) : row.element;
  if (weight) effort.spend(weight->size());
  row.number = weight && !options.is_textual ? weight_of(*weight) : 0;
  if (options.is_textual && options.by) row.weight = weight;
  call.m.poll();
}

template <bool may_store>
void sort_key(Call& call) {
  SortOptions options(call.words, may_store);
  const Item* const item = call.use(call.keys[0]);
  const Ref<Any> object = item != nullptr ? item->object.get() : nullptr;
  std::vector<Row> rows = rows_of(call.m, object);

  Effort effort("SORT has too many patterns, or looks up too much, for its elements");
  effort.allow(call.keyspace.totals().used_bytes);
  for (Row& row : rows) {
    effort.allow_for(row.element.size() + 16);
    if (options.sorts) weigh(call, options, row, effort);
  }
  const bool sorts = options.sorts || !object.as<List>();
  call.m.blocking([&] {
    if (sorts) {
      std::ranges::sort(
          rows, {}, [](const Row& row) { return std::tie(row.number, row.weight, row.element); });
    }
    if (options.descends) std::ranges::reverse(rows);
  });
  std::span<const Row> chosen = std::span(rows).subspan(std::min(options.skipped, rows.size()));
  chosen = chosen.first(std::min(options.most, chosen.size()));

  if (options.gets.empty()) options.gets.emplace_back("#");
  const Ref<List> list = options.destination ? call.m.make<List>() : nullptr;
  if (!list) call.reply.array(chosen.size() * options.gets.size());
  for (const Row& row : chosen) {
    for (const KeyPattern& pattern : options.gets) {
      const Text text = pattern.find(call, row.element, effort);
      if (list) {
        effort.spend(text.value_or("").size());
        list->push(call.m, End::right, String::make(call.m, text.value_or("")));
        call.admit(list->cost);
      } else {
        call.reply_with(text);
      }
    }
  }
  if (options.destination) call.store(*options.destination, list);
}

}  // namespace

Text sort_destination(WordSpan words) { return SortOptions(words, true).destination; }

CommandGroup sort_commands() {
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"sort", -2, {1, 1, 1, false, true}, sort_key<true>, grows},
      {"sort_ro", -2, {1, 1, 1, false, true}, sort_key<false>},
  });
  return {"generic", commands};
}

}  // namespace tessera::cache
