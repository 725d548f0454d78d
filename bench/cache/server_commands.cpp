#include <unistd.h>

#include "bench/cache/commands.hpp"

namespace tessera::cache {
namespace {

std::string policy_of(const State& state) {
  return state.keyspace.evicts ? "allkeys-lru" : "noeviction";
}

void config_get(Call& call) {
  const State& state = call.worker.state;
  const auto settings = std::to_array<std::pair<std::string_view, std::string>>({
      {"appendonly", "no"},
      {"bind", state.config.bind},
      {"databases", std::to_string(Keyspace::database_count)},
      {"maxclients", std::to_string(state.config.max_clients)},
      {"maxmemory", std::to_string(state.keyspace.max_memory)},
      {"maxmemory-policy", policy_of(state)},
      {"port", std::to_string(state.config.port)},
      {"proto-max-bulk-len", std::to_string(call.longest_text())},
      {"save", ""},
  });
  std::array<Text, std::tuple_size_v<decltype(settings)>> names;  // Of those that are asked for.
  for (const std::string_view word : call.words.subspan(2)) {
    Glob pattern(word);
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (names[i]) continue;
      if (is_word(word, settings[i].first)) {
        names[i] = word;
      } else if (pattern.matches(settings[i].first)) {
        names[i] = settings[i].first;
      }
    }
    call.m.poll();
  }
  call.reply.map(names.size() - static_cast<std::size_t>(std::ranges::count(names, Text())));
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i]) continue;
    call.reply_with(names[i]);
    call.reply.bulk(settings[i].second);
  }
}

/// In Redis's units, where 1k is 1000 and 1kb is 1024.
std::optional<std::size_t> bytes_of(std::string_view word) {
  static constexpr auto units =
      std::to_array<std::pair<std::string_view, std::size_t>>({{"", 1},
                                                               {"b", 1},
                                                               {"k", 1000},
                                                               {"kb", 1 << 10},
                                                               {"m", 1'000'000},
                                                               {"mb", 1 << 20},
                                                               {"g", 1'000'000'000},
                                                               {"gb", 1 << 30}});
  std::size_t bytes = 0;
  const auto [rest, error] = std::from_chars(word.begin(), word.end(), bytes);
  for (const auto& [name, unit] : units) {
    if (error == std::errc{} && is_word({rest, word.end()}, name) &&
        !__builtin_mul_overflow(bytes, unit, &bytes)) {
      return bytes;
    }
  }
  return std::nullopt;
}

void config_set(Call& call) {
  if (call.words.size() % 2 != 0) refuse_syntax();
  std::optional<std::size_t> limit;
  std::optional<bool> evicts;
  for (std::size_t i = 2; i < call.words.size(); i += 2) {
    const std::string_view name = call.words[i];
    const std::string_view value = call.words[i + 1];
    const auto fail = [&](const std::string& why) {
      refuse("CONFIG SET failed (possibly related to argument '" + excerpt(name) + "') - " + why);
    };
    if (is_word(name, "maxmemory")) {
      limit = bytes_of(value);
      if (!limit) fail("argument must be a memory value");
      if (limit > call.worker.state.heap.options().heap) fail("argument is more than the heap");
    } else if (is_word(name, "maxmemory-policy")) {
      evicts = is_word(value, "allkeys-lru");
      if (!*evicts && !is_word(value, "noeviction")) {
        fail("argument(s) must be one of the following: allkeys-lru, noeviction");
      }
    } else {
      refuse("Unknown option or number of arguments for CONFIG SET - '" + excerpt(name) + "'");
    }
  }
  if (evicts) call.keyspace.evicts = *evicts;
  if (limit) call.keyspace.max_memory = *limit;
  call.reply.ok();
}

void heap_snapshot(Call& call) {
  State& state = call.worker.state;
  if (state.config.heap_snapshot.empty())
    refuse("heap snapshots are off; start the server with --heap-snapshot FILE");
  bool has_started = false;
  try {
    has_started = state.snapshots.start();
  } catch (const std::system_error& error) {
    refuse("cannot start a heap snapshot: " + error.code().message());
  }
  if (!has_started) refuse("a heap snapshot is already in progress");
  call.reply.status("Background heap snapshot started");
}

/// The sections of INFO that were asked for.
class Report {
 public:
  explicit Report(std::span<const std::string_view> wanted) : wanted_(wanted) {}

  void section(std::string_view lower, std::string_view title) {
    shows_ = wanted_.empty() || std::ranges::any_of(wanted_, [&](std::string_view word) {
               return is_word(word, lower) || is_word(word, "all") || is_word(word, "default") ||
                      is_word(word, "everything");
             });
    if (shows_) text.append(text.empty() ? "# " : "\r\n# ").append(title).append("\r\n");
  }
  void add(std::string_view name, std::string_view value) {
    if (shows_) text.append(name).append(":").append(value).append("\r\n");
  }
  void add(std::string_view name, std::integral auto value) { add(name, std::to_string(value)); }
  void add(std::string_view name, std::chrono::nanoseconds time) { add(name, time.count() / 1000); }

  std::string text;

 private:
  std::span<const std::string_view> wanted_;
  bool shows_ = false;
};

void add_collector(Report& report, const Heap& heap) {
  const Statistics now = heap.statistics();
  report.section("collector", "Collector");
  report.add("gc_collector", to_string(heap.options().collector));
  report.add("gc_young_collections", now.young_collections);
  report.add("gc_mixed_collections", now.mixed_collections);
  report.add("gc_marking_cycles", now.marking_cycles);
  report.add("gc_full_collections", now.full_collections);
  report.add("gc_pauses", now.pauses);
  report.add("gc_pause_total_usec", now.pause_total);
  report.add("gc_pause_max_usec", now.pause_max);
  report.add("gc_paced_usec", now.paced);
  report.add("gc_pacing_usec", now.delays.pacing);
  report.add("gc_helping_usec", now.delays.helping);
  report.add("gc_waiting_usec", now.delays.waiting);
  report.add("gc_committing_usec", now.delays.committing);
  report.add("gc_barriers_usec", now.delays.barriers);
  report.add("gc_safepoints_usec", now.delays.safepoints);
  report.add("gc_allocated_bytes", now.allocated_bytes);
  report.add("gc_copied_bytes", now.copied_bytes);
  report.add("gc_promoted_bytes", now.promoted_bytes);
  report.add("gc_live_bytes", now.live_bytes);
  report.add("gc_used_bytes", now.used_bytes);
  report.add("gc_committed_bytes", now.committed_bytes);
  report.add("gc_max_bytes", now.max_bytes);
  report.add("gc_metadata_bytes", now.metadata_bytes);
}

void info(Call& call) {
  const State& state = call.worker.state;
  const Keyspace& keyspace = call.keyspace;
  const auto total = [&](Counter Counters::*counter) {
    std::uint64_t sum = 0;
    for (const Counters& each : state.counters) sum += (each.*counter).get();
    return sum;
  };
  Report report(call.words.subspan(1));
  report.section("server", "Server");
  report.add("redis_version", redis_version);
  report.add("tessera_version", TESSERA_VERSION);
  report.add("redis_mode", "standalone");
  report.add("multiplexing_api", state.uses_epoll ? "epoll" : "io_uring");
  report.add("process_id", ::getpid());
  report.add("tcp_port", state.config.port);
  report.add("threads", state.config.threads);
  report.add("uptime_in_seconds",
             (std::chrono::steady_clock::now() - state.start) / std::chrono::seconds(1));
  report.section("clients", "Clients");
  report.add("connected_clients", state.clients.load());
  report.add("maxclients", state.config.max_clients);
  report.section("memory", "Memory");
  report.add("used_memory", keyspace.totals().used_bytes.load());
  report.add("maxmemory", keyspace.max_memory.load());
  report.add("maxmemory_policy", policy_of(state));
  report.add("mem_clients_normal", state.buffers.taken.load());
  report.section("persistence", "Persistence");
  report.add("loading", 0);  // Some clients wait for this.
  report.section("stats", "Stats");
  report.add("total_connections_received", state.accepted.get());
  report.add("total_commands_processed", total(&Counters::commands));
  report.add("rejected_connections", state.rejected.get());
  report.add("expired_keys", keyspace.totals().expired.load());
  report.add("evicted_keys", keyspace.totals().evicted.load());
  report.add("evicted_clients", total(&Counters::overflows));
  report.add("keyspace_hits", total(&Counters::hits));
  report.add("keyspace_misses", total(&Counters::misses));
  add_collector(report, state.heap);
  const Snapshots::Status snapshots = state.snapshots.status();
  report.add("heap_snapshot_in_progress", snapshots.is_in_progress ? 1 : 0);
  report.add("heap_snapshots_written", snapshots.written);
  report.add("heap_snapshot_last_status",
             snapshots.last_error.empty() ? "ok" : snapshots.last_error);
  report.section("keyspace", "Keyspace");
  for (std::size_t i = 0; i < Keyspace::database_count; ++i) {
    const Database& database = keyspace.database(i);
    if (const std::size_t keys = database.keys(); keys != 0) {
      report.add("db" + std::to_string(i), "keys=" + std::to_string(keys) + ",expires=" +
                                               std::to_string(database.expiring()) + ",avg_ttl=0");
    }
  }
  call.reply.verbatim(report.text);
}

void server_time(Call& call) {
  constexpr std::int64_t million = 1'000'000;
  const std::int64_t microseconds = call.now.nanoseconds / 1000;
  call.reply.array(2);
  call.reply.bulk(std::to_string(microseconds / million));
  call.reply.bulk(std::to_string(microseconds % million));
}

}  // namespace

CommandGroup server_commands() {
  using namespace key_words;
  using enum Effect;
  static constexpr auto commands = std::to_array<Command>({
      {"config", -2, none, nullptr},
      {"config|get", -3, none, config_get},
      {"config|help", 2, none, list_subcommands},
      {"config|set", -4, none, config_set, adjusts},
      {"heapsnapshot", 1, none, heap_snapshot, adjusts},
      {"info", -1, none, info},
      {"time", 1, none, server_time},
  });
  return {"server", commands};
}

}  // namespace tessera::cache
