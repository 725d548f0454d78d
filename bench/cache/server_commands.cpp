#include <unistd.h>

#include <utility>

#include "bench/cache/call.hpp"

namespace tessera::cache {
namespace {

void ping(Call& call) {
  if (call.words.size() > 2) refuse_arity(call.name);
  call.words.size() == 2 ? call.reply.bulk(call.words[1]) : call.reply.status("PONG");
}

void echo(Call& call) { call.reply.bulk(call.words[1]); }

void quit(Call& call) { call.reply.ok(); }

void select_database(Call& call) {
  const std::int64_t index = integer_of(call.words[1]);
  if (!std::in_range<int>(index)) {
    refuse("value is out of range, value must between -2147483648 and 2147483647");
  }
  if (index != 0) refuse("DB index is out of range");
  call.reply.ok();
}

std::string policy_of(const State& state) {
  return state.config.evicts ? "allkeys-lru" : "noeviction";
}

void config(Call& call) {
  if (!is_word(call.words[1], "get")) {
    refuse("unknown subcommand '" + excerpt(call.words[1]) + "'. Try CONFIG HELP.");
  }
  if (call.words.size() < 3) refuse_arity("config|get");
  const State& state = call.worker.state;
  const auto settings = std::to_array<std::pair<std::string_view, std::string>>({
      {"appendonly", "no"},
      {"bind", state.config.bind},
      {"databases", "1"},
      {"maxclients", std::to_string(state.config.max_clients)},
      {"maxmemory", std::to_string(state.max_memory)},
      {"maxmemory-policy", policy_of(state)},
      {"port", std::to_string(state.config.port)},
      {"save", ""},
  });
  const auto patterns = call.words.subspan(2);
  call.reply.array_of([&] {
    std::size_t count = 0;
    for (const auto& setting : settings) {
      const auto found = std::ranges::find_if(patterns, [&](std::string_view pattern) {
        return is_word(pattern, setting.first) || matches_glob(pattern, setting.first);
      });
      if (found == patterns.end()) continue;
      call.reply.bulk(is_word(*found, setting.first) ? *found : setting.first);
      call.reply.bulk(setting.second);
      count += 2;
    }
    return count;
  });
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
  report.add("redis_version", "7.0.0");  // Clients choose their commands by it.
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
  report.add("used_memory", keyspace.used_bytes());
  report.add("maxmemory", state.max_memory);
  report.add("maxmemory_policy", policy_of(state));
  report.add("mem_clients_normal", state.buffers.taken.load());
  report.section("stats", "Stats");
  report.add("total_connections_received", state.accepted.get());
  report.add("total_commands_processed", total(&Counters::commands));
  report.add("rejected_connections", state.rejected.get());
  report.add("expired_keys", keyspace.expired());
  report.add("evicted_keys", keyspace.evicted());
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
  if (const std::size_t keys = keyspace.keys(); keys != 0) {
    report.add("db0", "keys=" + std::to_string(keys) +
                          ",expires=" + std::to_string(keyspace.expiring()) + ",avg_ttl=0");
  }
  call.reply.bulk(report.text);
}

}  // namespace

std::span<const Command> server_commands() {
  using enum Command::Keys;
  static constexpr auto commands = std::to_array<Command>({
      {"config", -2, none, config},
      {"echo", 2, none, echo},
      {"heapsnapshot", 1, none, heap_snapshot},
      {"info", -1, none, info},
      {"ping", -1, none, ping},
      {"quit", -1, none, quit},
      {"select", 2, none, select_database},
  });
  return commands;
}

}  // namespace tessera::cache
