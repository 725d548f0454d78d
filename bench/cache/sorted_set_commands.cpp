// The part of sorted sets that redis-benchmark uses, and its nearest neighbours.
#include <cerrno>
#include <cmath>
#include <cstdlib>

#include "bench/cache/call.hpp"

namespace tessera::cache {
namespace {

using Queue = SortedSet::Queue;

std::size_t cost_of_scored(std::string_view member) {
  return cost_of_entry<SortedSet::Map>(member) + sizeof(Scored) + 24;
}

bool precedes(Ref<Scored> a, Ref<Scored> b) {
  return a->score != b->score ? a->score < b->score : a->member->view() < b->member->view();
}

/// Puts `node` in order, starting from the vacant place `at`.
void settle(Queue& queue, Ref<Scored> node, std::size_t at) {
  const auto put = [&](Ref<Scored> other) {
    queue[at] = other;
    at = std::exchange(other->place, at);
  };
  while (at != 0 && precedes(node, queue[(at - 1) / 2])) put(queue[(at - 1) / 2]);
  for (std::size_t child = 0; (child = 2 * at + 1) < queue.size();) {
    if (child + 1 < queue.size() && precedes(queue[child + 1], queue[child])) ++child;
    if (!precedes(queue[child], node)) break;
    put(queue[child]);
  }
  put(node);
}

void add_scored(Call& call, Change<SortedSet>& change, std::string_view member, double score) {
  Mutator& m = call.m;
  const Ref<SortedSet::Map> map = change.map();
  if (!change.object->queue) change.object->queue = m.make<Queue>();
  const Ref<Queue> queue = change.object->queue;
  const Ref<Scored> node = m.make<Scored>(nullptr, score, 0);
  queue->push_back(m, node);
  try {
    SortedSet::Map::Entry& entry = map->emplace(m, member);
    entry.value = node;
    node->member = entry.key();
  } catch (const std::bad_alloc&) {
    queue->pop_back();
    throw;
  }
  settle(*queue, node, queue->size() - 1);
  change.charge(cost_of_scored(member));
}

void remove_scored(Change<SortedSet>& change, SortedSet::Map::Entry& entry) {
  Queue& queue = *change.object->queue;
  const Ref<Scored> last = queue.back();
  queue.pop_back();
  if (last != entry.value) settle(queue, last, entry.value->place);
  change.refund(cost_of_scored(entry.key()->view()));
  change.object->map->erase(entry);
}

Ref<Scored> find_scored(Ref<SortedSet> set, std::string_view member) {
  const SortedSet::Map::Entry* const entry = set ? set->map->find(member) : nullptr;
  return entry != nullptr ? entry->value.get() : nullptr;
}

double score_of(std::string_view word) {
  const std::string text(word);
  char* end = nullptr;
  errno = 0;
  const double score = std::strtod(text.c_str(), &end);
  if (text.empty() || std::isspace(static_cast<unsigned char>(text[0])) != 0 ||
      end != text.data() + text.size() || std::isnan(score) ||
      (errno == ERANGE && (score == 0 || std::isinf(score)))) {
    refuse("value is not a valid float");
  }
  return score;
}

void reply_score(Call& call, double score) {
  std::array<char, 32> text{};
  call.reply.bulk(
      {text.data(),
       std::to_chars(text.begin(), text.end(), score, std::chars_format::general, 17).ptr});
}

struct AddOptions {
  explicit AddOptions(const Call& call) {
    const auto flags = std::to_array<std::pair<std::string_view, bool*>>(
        {{"nx", &nx}, {"xx", &xx}, {"gt", &gt}, {"lt", &lt}, {"ch", &ch}, {"incr", &incr}});
    for (pairs = call.words.subspan(2); !pairs.empty(); pairs = pairs.subspan(1)) {
      const auto flag = std::ranges::find_if(
          flags, [&](const auto& each) { return is_word(pairs[0], each.first); });
      if (flag == flags.end()) break;
      *flag->second = true;
    }
    if (pairs.empty() || pairs.size() % 2 != 0) refuse_syntax();
    if (nx && xx) refuse("XX and NX options at the same time are not compatible");
    if (nx + gt + lt > 1) refuse("GT, LT, and/or NX options at the same time are not compatible");
    if (incr && pairs.size() > 2) refuse("INCR option supports a single increment-element pair");
    for (std::size_t i = 0; i < pairs.size(); i += 2) score_of(pairs[i]);
  }

  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;
  bool ch = false;
  bool incr = false;
  std::span<const std::string_view> pairs;  ///< Scores and members.
};

void zadd(Call& call) {
  const AddOptions options(call);
  Change<SortedSet> change(call);
  std::size_t count = 0;
  std::optional<double> last;
  for (std::size_t i = 0; i < options.pairs.size(); i += 2, call.m.poll()) {
    double score = score_of(options.pairs[i]);
    const Ref<Scored> node = find_scored(change.object, options.pairs[i + 1]);
    if (node ? options.nx : options.xx) continue;
    if (!node) {
      add_scored(call, change, options.pairs[i + 1], score);
      ++count;
    } else {
      if (options.incr) score += node->score;
      if (std::isnan(score)) refuse("resulting score is not a number (NaN)");
      if ((options.gt && score <= node->score) || (options.lt && score >= node->score)) continue;
      if (options.ch && score != node->score) ++count;
      node->score = score;
      settle(*change.object->queue, node, node->place);
    }
    last = score;
  }
  if (!options.incr) return call.reply.integer(count);
  last ? reply_score(call, *last) : call.reply.null();
}

void zpopmin(Call& call) {
  if (call.words.size() > 3) refuse_syntax();
  std::size_t count = call.words.size() == 3 ? count_of(call.words[2]) : 1;
  Change<SortedSet> change(call);
  if (!change.object) return call.reply.array(0);
  const Ref<SortedSet::Map> map = change.object->map;
  count = std::min(count, map->size());
  call.reply.array(2 * count);
  for (; count != 0; --count, call.m.poll()) {
    const Ref<Scored> least = change.object->queue[0];
    call.reply_text(least->member);
    reply_score(call, least->score);
    remove_scored(change, *map->find(least->member->view()));
  }
  trim(call.m, map);
}

void zscore(Call& call) {
  const Ref<Scored> node = find_scored(call.read<SortedSet>(call.keys[0]), call.words[2]);
  node ? reply_score(call, node->score) : call.reply.null();
}

}  // namespace

std::span<const Command> sorted_set_commands() {
  using enum Command::Keys;
  using enum Command::Memory;
  static constexpr auto commands = std::to_array<Command>({
      {"zadd", -4, first, zadd, takes},
      {"zcard", 2, first, reply_size<SortedSet>},
      {"zpopmin", -2, first, zpopmin},
      {"zrem", -3, first, remove_members<SortedSet, remove_scored>},
      {"zscore", 3, first, zscore},
  });
  return commands;
}

}  // namespace tessera::cache
