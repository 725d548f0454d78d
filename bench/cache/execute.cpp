// A request is checked, and then run or queued. One that fails its checks dooms the transaction
// that it is part of. One that fails as it runs does not stop the others.
#include "bench/cache/execute.hpp"

#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

/// Hashes the request's keys, and returns their locks.
Locks gather_keys(Worker& worker, const Command& command, WordSpan words) {
  worker.keys.clear();
  Locks locks = command.keys.locks_all ? all_locks : 0;
  command.for_each_key(words, [&](std::string_view key) {
    locks |= lock_of(shard_of(worker.keys.emplace_back(key)));
  });
  return locks;
}

/// With the locks of the keys that the worker has gathered.
void run_command(Session& session, const Command& command, WordSpan words, Reply& reply,
                 Instant now) {
  Worker& worker = session.worker;
  Call call{
      session,     worker, worker.m, worker.state.keyspace, *session.database, command.name, words,
      worker.keys, reply,  now};
  if (command.effect != Effect::reads) reply.defer_overflow();
  ++worker.counters.commands;
  command.run(call);
}

/// Answers with the error if `answer` fails.
template <class Answer>
void answer_or_refuse(Reply& reply, Answer answer) {
  try {
    answer();
  } catch (Refusal& refusal) {
    reply.error(std::move(refusal.text));
  } catch (const std::bad_alloc&) {
    reply.error("OOM the heap is full");
  }
  if (reply.has_overflowed()) throw Overflow();
}

void multi(Call& call) {
  if (call.session.transaction) refuse("MULTI calls can not be nested");
  call.session.transaction = std::make_unique<Transaction>(call.worker.state.buffers);
  call.reply.ok();
}

void discard(Call& call) {
  if (!call.session.transaction) refuse("DISCARD without MULTI");
  call.session.discard_transaction();
  call.reply.ok();
}

/// With its locks. If the replies overflow, the writes are still all made.
void run_transaction(Session& session, const Transaction& transaction, Buffer& out, Instant now) {
  std::string_view rest = transaction.requests.view();
  Parser parser(rest.size());
  bool has_overflowed = false;
  for (Request request; !rest.empty(); rest.remove_prefix(request.bytes)) {
    parser.parse(rest, request);
    const Command& command = command_of(request.words);
    if (has_overflowed && command.effect == Effect::reads) continue;
    try {
      Reply reply(out, session.protocol);
      answer_or_refuse(reply, [&] {
        gather_keys(session.worker, command, request.words);
        run_command(session, command, request.words, reply, now);
      });
    } catch (const Overflow&) {
      has_overflowed = true;
    }
    session.worker.m.poll();
  }
  if (has_overflowed) throw Overflow();
}

void exec(Call& call) {
  Session& session = call.session;
  const std::unique_ptr<Transaction> transaction = std::move(session.transaction);
  if (!transaction) refuse("EXEC without MULTI");
  if (transaction->is_doomed) {
    session.watches.clear();
    throw Refusal{"EXECABORT Transaction discarded because of previous errors."};
  }
  const Keyspace::Hold hold(call.m, call.keyspace, transaction->locks | session.watches.locks());
  const Instant now = Instant::now();  // No key expires in the middle.
  if (!session.watches.confirm(now)) return call.reply.null_array();
  call.reply.array(transaction->count);
  run_transaction(session, *transaction, call.reply.buffer(), now);
}

void watch(Call& call) {
  if (call.session.transaction) refuse("WATCH inside MULTI is not allowed");
  for (const HashedText& key : call.keys) {
    call.session.watches.add(call.db, key, call.now);
    call.m.poll();
  }
  call.reply.ok();
}

void unwatch(Call& call) {
  call.session.watches.clear();
  call.reply.ok();
}

void make_room(Session& session, const Command& command, std::size_t request_bytes) {
  const Transaction* const transaction = session.transaction.get();
  const std::size_t bytes = command.effect == Effect::grows      ? request_bytes
                            : transaction && command.run == exec ? transaction->added_bytes
                                                                 : 0;
  // Queueing takes memory, whatever is queued.
  if (bytes == 0 && (transaction == nullptr || command.effect == Effect::steers)) return;
  Worker& worker = session.worker;
  if (!worker.state.keyspace.make_room(worker.m, worker.random, bytes)) refuse_memory();
}

const Command& check(Session& session, WordSpan words, std::size_t bytes) {
  const Command* command = nullptr;
  try {
    command = &command_of(words);
    if (!command->accepts(words)) refuse_arity(command->name);
    make_room(session, *command, bytes);
    return *command;
  } catch (Refusal& refusal) {
    if (session.transaction) session.transaction->is_doomed = true;
    if (command != nullptr && command->run == exec) {
      session.discard_transaction();
      refusal.text.replace(0, refusal.text.starts_with("ERR ") ? 4 : 0,
                           "EXECABORT Transaction discarded because of: ");
    }
    throw;
  }
}

void enqueue(Session& session, const Command& command, WordSpan words, std::string_view source) {
  Transaction& transaction = *session.transaction;
  if (transaction.is_doomed) return;
  transaction.is_doomed = true;  // Unless this ends well.
  transaction.locks |= gather_keys(session.worker, command, words);
  if (!transaction.requests.try_append(source)) throw Overflow();
  ++transaction.count;
  if (command.effect == Effect::grows) transaction.added_bytes += source.size();
  transaction.is_doomed = false;
}

}  // namespace

[[gnu::flatten]] void execute(Session& session, std::string_view source, Buffer& out) {
  Worker& worker = session.worker;
  const WordSpan words = worker.request.words;
  // A web page can make a browser post to this port, with commands in the body.
  if (words[0].size() > 3 && (is_word(words[0], "post") || is_word(words[0], "host:"))) {
    session.has_quit = true;
    return;
  }
  Reply reply(out, session.protocol);
  answer_or_refuse(reply, [&] {
    const Command& command = check(session, words, source.size());
    if (session.transaction && command.effect != Effect::steers) {
      enqueue(session, command, words, source);
      return reply.status("QUEUED");
    }
    const Keyspace::Hold hold(worker.m, worker.state.keyspace, gather_keys(worker, command, words));
    run_command(session, command, words, reply, Instant::now());
  });
}

CommandGroup transaction_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"discard", 1, none, discard, steers},
      {"exec", 1, none, exec, steers},
      {"multi", 1, none, multi, steers},
      {"unwatch", 1, none, unwatch, adjusts},
      {"watch", -2, rest, watch, steers},
  });
  return {"transactions", commands};
}

}  // namespace tessera::cache
