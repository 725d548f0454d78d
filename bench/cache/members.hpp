// What the commands for keys, hashes, sets and sorted sets share.
#pragma once

#include <unordered_set>

#include "bench/cache/call.hpp"

namespace tessera::cache {

std::uint64_t cursor_of(std::string_view word);

struct ScanOptions {
  /// Only SCAN itself, whose options start at the third word, has TYPE.
  ScanOptions(WordSpan words, std::size_t first);

  Glob pattern;
  std::size_t count = 10;
  Text type;
};

/// `write(cursor)` returns the number of replies that it has written, and sets the next cursor.
template <class Write>
void reply_scan(Reply& reply, std::uint64_t cursor, Write write) {
  reply.array(2);
  reply.backfill([&] { reply.array_of([&] { return write(cursor); }); },
                 [&] { reply.bulk(std::to_string(cursor)); });
}

/// `value_of(node)`, if given, is the text that follows each member.
template <class T, auto... value_of>
void scan_members(Call& call) {
  constexpr std::size_t most_sent_whole = 128;  // As Redis does.
  const std::uint64_t start = cursor_of(call.words[2]);
  const Ref<T> object = call.read<T>(call.keys[0]);
  if (!object) return reply_scan(call.reply, 0, [](std::uint64_t) { return std::size_t{0}; });
  ScanOptions options(call.words, 3);
  if (object->size() <= most_sent_whole) options.count = most_sent_whole + 1;
  reply_scan(call.reply, start, [&](std::uint64_t& cursor) {
    std::size_t met = 0;
    std::size_t written = 0;
    do {
      cursor = object->members.scan(cursor, [&](Ref<typename T::Node> node) {
        ++met;
        if (!options.pattern.matches(node->key->view())) return;
        call.reply_text(node->key);
        (call.reply.bulk(value_of(node)), ...);
        written += 1 + sizeof...(value_of);
      });
      call.m.poll();
    } while (cursor != 0 && met < options.count);
    return written;
  });
}

/// Removes the members that the words after the key name.
template <class T>
void remove_members(Call& call) {
  Change<T> change(call);
  const std::size_t before = size_of(change.get());
  for (const std::string_view word : call.words.subspan(2)) {
    if (const auto node = member_of(change.get(), word)) change.edit()->remove(call.m, node);
    call.m.poll();
  }
  call.reply.integer(before - size_of(change.get()));
}

/// Calls `begin(size)`, and then `visit(node)` for that many members of a collection, which may be
/// null. They differ, unless `count` is negative.
template <class T, class Begin, class Visit>
void sample_members(Call& call, Ref<T> object, std::int64_t count, Begin begin, Visit visit) {
  constexpr std::size_t shortest_reply = 6;
  if (!object) return begin(0);
  std::minstd_rand& random = call.worker.random;
  auto wanted = static_cast<std::size_t>(std::abs(count));
  if (count < 0) {
    if (wanted > call.longest_text() / shortest_reply) refuse("value is out of range");
    for (begin(wanted); wanted != 0; --wanted, call.m.poll()) visit(object->members.pick(random));
    return;
  }
  wanted = std::min(wanted, object->size());
  begin(wanted);
  if (wanted <= object->size() / 8) {
    for (std::unordered_set<std::uint64_t> taken; taken.size() < wanted; call.m.poll()) {
      const auto node = object->members.pick(random);
      if (taken.insert(node->hash).second) visit(node);
    }
    return;
  }
  std::size_t left = object->size();
  object->members.for_each_while(call.m, [&](Ref<typename T::Node> node) {
    if (random() % left-- < wanted) {
      visit(node);
      --wanted;
    }
    return wanted != 0;
  });
}

}  // namespace tessera::cache
