// The part of sorted sets that redis-benchmark uses, and its nearest neighbours.
#include <cmath>

#include "bench/cache/commands.hpp"
#include "bench/cache/members.hpp"

namespace tessera::cache {
namespace {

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
    const HashedText member = options.pairs[i + 1];
    const Ref<SortedSet::Node> node = member_of(change.get(), member);
    if (node ? options.nx : options.xx) continue;
    if (!node) {
      change.edit()->add(call.m, member, score);
      ++count;
    } else {
      if (options.incr) score += node->score;
      if (std::isnan(score)) refuse("resulting score is not a number (NaN)");
      if ((options.gt && score <= node->score) || (options.lt && score >= node->score)) continue;
      if (options.ch && score != node->score) ++count;
      if (score != node->score) change.edit()->rescore(node, score);
    }
    last = score;
  }
  if (!options.incr) return call.reply.integer(count);
  last ? call.reply.score(*last) : call.reply.null();
}

void zpopmin(Call& call) {
  if (call.words.size() > 3) refuse_syntax();
  const bool counted = call.words.size() == 3;
  std::size_t count = counted ? count_of(call.words[2]) : 1;
  Change<SortedSet> change(call);
  count = std::min(count, size_of(change.get()));
  counted ? call.reply.pairs(count) : call.reply.array(2 * count);
  for (; count != 0; --count, call.m.poll()) {
    const Ref<SortedSet::Node> least = change.get()->queue[0];
    if (counted) call.reply.pair();
    call.reply_text(least->key);
    call.reply.score(least->score);
    change.edit()->remove(call.m, least);
  }
}

void zscore(Call& call) {
  const Ref<SortedSet::Node> node = member_of(call.read<SortedSet>(call.keys[0]), call.words[2]);
  node ? call.reply.score(node->score) : call.reply.null();
}

std::string score_text(Ref<SortedSet::Node> node) { return text_of_score(node->score); }

}  // namespace

CommandGroup sorted_set_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"zadd", -4, first, zadd, grows},
      {"zcard", 2, first, reply_size<SortedSet>},
      {"zpopmin", -2, first, zpopmin, writes},
      {"zrem", -3, first, remove_members<SortedSet>, writes},
      {"zscan", -3, first, scan_members<SortedSet, score_text>},
      {"zscore", 3, first, zscore},
  });
  return {"sorted-set", commands};
}

}  // namespace tessera::cache
