#include "runtime/libgc/snapshots.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "os/fatal.hpp"
#include "os/host_state.hpp"
#include "runtime/api/snapshot/devtools.hpp"
#include "runtime/collectors/marksweep/contents.hpp"
#include "runtime/libgc/debugging.hpp"
#include "runtime/libgc/environment.hpp"
#include "runtime/libgc/telemetry.hpp"
#include "runtime/telemetry/text.hpp"

namespace tessera::libgc {
namespace {

namespace snapshot = runtime::snapshot;
using runtime::HeapWalk;
using runtime::Place;
using GroupKind = runtime::RootGroup::Kind;

constinit std::atomic<bool> is_snapshot_wanted{false};
constinit bool awaits_signal = false;

/// Records what a full collection has marked, in its pause.
class Survey {
 public:
  explicit Survey(const std::string& path) : recording_(path) {}

  void record() {
    add_root_words();
    os::Vector<Place> uncollectable;
    layout_.for_each_span_part(collector_.space.pages.extent(),
                               [&](ms::Page page, ms::PageRun /*run*/) {
                                 layout_.for_each_object(
                                     page.span, [](const ms::Bits& bits) { return bits.traced; },
                                     [&](const ms::Object& object) {
                                       if (collector_.space.kind_of(object).is_uncollectable)
                                         uncollectable.push_back(place_of(object));
                                       add_object(object);
                                     });
                               });
    add_group(GroupKind::roots, 0, std::move(uncollectable));
    recording_.end_nodes();
  }

  void write(os::PrivateFile& file) {
    snapshot::write_for_devtools({groups_, objects_, places_}, recording_, file);
  }

 private:
  [[nodiscard]] Place place_of(const ms::Object& object) const {
    return Place{(object.begin - layout_.base) / ms::granule_bytes};
  }
  [[nodiscard]] std::optional<Place> target_of(Word value, bool is_root) const {
    const ms::Object object = layout_.find(value);
    if (!object || !object.is(&ms::Bits::traced)) return std::nullopt;
    if (!is_root && !collector_.space.is_valid(value - object.begin)) return std::nullopt;
    return place_of(object);
  }

  void add_group(GroupKind kind, pid_t thread, os::Vector<Place> places) {
    if (places.empty()) return;
    auto group = std::ranges::find_if(groups_, [&](const HeapWalk::Roots& each) {
      return each.kind == kind && each.thread == thread;
    });
    if (group == groups_.end()) group = groups_.insert(group, {kind, thread, {}});
    os::Vector<Place>& all = group->objects;
    all.insert(all.end(), places.begin(), places.end());
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
  }

  void add_root_words() {
    // By RootWords::Source.
    constexpr std::array kinds{GroupKind::scanned_memory, GroupKind::foreign,
                               GroupKind::stack_words, GroupKind::finalizers};
    const std::span words = collector_.roots().words();
    const std::span groups = collector_.roots().groups();
    for (std::size_t i = 0; i < groups.size(); ++i) {
      os::Vector<Place> places;
      const std::size_t end = i + 1 < groups.size() ? groups[i + 1].first : words.size();
      for (const Word value : words.subspan(groups[i].first, end - groups[i].first)) {
        if (const auto place = target_of(value, true)) places.push_back(*place);
      }
      add_group(kinds[static_cast<std::size_t>(groups[i].source)], groups[i].thread,
                std::move(places));
    }
    os::Vector<Place> due;
    for (const ms::Finalizer& finalizer : collector_.finalization.due) {
      if (const auto place = target_of(finalizer.key, true)) due.push_back(*place);
    }
    add_group(GroupKind::finalizers, 0, std::move(due));
  }

  /// Objects have no types, so they go by where they were allocated, or by their kind and size.
  std::size_t name_of(const ms::Object& object) {
    constexpr std::array kinds{"atomic", "normal", "uncollectable", "atomic uncollectable"};
    std::array<char, 256> name{};
    const std::size_t kind = index(object.page.kind);
    const GuardHeader* const header = library_.checks_guards ? header_of(object) : nullptr;
    if (header != nullptr && header->file != nullptr) {
      std::snprintf(name.data(), name.size(), "%s:%lu", header->file, header->line);
    } else if (const DescribeFunction describe = library_.describers[kind]) {
      describe(object.data(), name.data());
    } else {
      std::size_t& known = names_[kind][index(object.page.size)];
      if (known != 0) return known - 1;
      const auto length = static_cast<std::size_t>(
          kind < kinds.size() ? std::snprintf(name.data(), name.size(), "%s", kinds[kind])
                              : std::snprintf(name.data(), name.size(), "kind %zu", kind));
      object.page.size == ms::SizeClass::large
          ? std::snprintf(name.data() + length, name.size() - length, ", large")
          : std::snprintf(name.data() + length, name.size() - length, ", %zu bytes", object.bytes);
      return (known = recording_.names.number_of(name.data()) + 1) - 1;
    }
    return recording_.names.number_of(name.data());
  }

  void add_object(const ms::Object& object) {
    objects_.add(place_of(object));
    recording_.begin_node(snapshot::NodeType::object, name_of(object), object.bytes);
    const auto add_words = [&](os::Range range) {
      for (Word at = range.begin; at < range.begin + range.bytes; at += runtime::word_bytes) {
        if (const auto place = target_of(ms::host_word(at), false))
          recording_.put_edge(snapshot::EdgeType::element,
                              (at - object.begin) / runtime::word_bytes, *place);
      }
    };
    const auto add_marked = [&](Word descriptor) {
      // The walk may throw, which the host's procedure might not let through.
      os::Vector<Word> values;
      collector_.divert_procedure(object.begin, descriptor,
                                  [&](Word value) { values.push_back(value); });
      for (const Word value : values) {
        if (const auto place = target_of(value, true))
          recording_.put_edge(snapshot::EdgeType::internal, by_procedure_, *place);
      }
    };
    ms::for_each_part(object, collector_.space.kind_of(object), add_words, add_marked);
    recording_.end_node();
  }

  Library& library_ = Library::existing();
  ms::Collector& collector_ = library_.collector;
  const ms::Layout& layout_ = collector_.space.layout();
  const std::size_t places_ = layout_.bytes / ms::granule_bytes;
  runtime::PlaceSet objects_{places_};
  snapshot::Recording recording_;
  const std::size_t by_procedure_ = recording_.names.number_of("(mark procedure)");
  os::Vector<HeapWalk::Roots> groups_;
  /// One more than the number of each kind and size's name.
  std::array<std::array<std::size_t, ms::size_classes>, ms::most_kinds> names_{};
};

/// Returns zero or an error number, and says what has failed if `is_loud`. It holds the lock
/// throughout, since no thread may use the collector's allocator without it.
int write_snapshot(const std::string& path, bool is_loud) {
  const os::HostState host;
  const Locked library;
  try {
    os::PrivateFile file(path);
    const auto survey = std::make_unique<Survey>(path);
    std::exception_ptr failure;
    const auto record = [&] {
      try {
        survey->record();
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
    };
    if (!library->collector.collect(
            {ms::Collector::Request::Depth::full, "census", nullptr, record}))
      os::throw_error("tessera: a snapshot needs a collection, and those are disabled", EAGAIN);
    if (failure) std::rethrow_exception(failure);
    survey->write(file);
    file.publish();
    return 0;
  } catch (const std::exception& error) {
    if (is_loud) GC_err_printf("%s\n", error.what());
    const auto* const from_system = dynamic_cast<const std::system_error*>(&error);
    return from_system != nullptr ? from_system->code().value() : ENOMEM;
  }
}

void write_to_named_file() {
  const char* const pattern = ::secure_getenv("TESSERA_SNAPSHOT");
  write_snapshot(runtime::text::file_name(pattern != nullptr ? pattern : "tessera-%p.heapsnapshot"),
                 true);
}

}  // namespace

void await_snapshot_signal() {
  const std::size_t signal = number_in("TESSERA_SNAPSHOT_SIGNAL", 0);
  if (signal == 0) return;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { Library::needs_attention = is_snapshot_wanted = true; };
  action.sa_flags = SA_RESTART;
  awaits_signal = signal < NSIG && ::sigaction(static_cast<int>(signal), &action, nullptr) == 0;
  if (!awaits_signal) os::notice("TESSERA_SNAPSHOT_SIGNAL is not a signal that can be handled");
}

void write_requested_snapshot() {
  if (is_snapshot_wanted.exchange(false)) write_to_named_file();
}

void write_snapshot_at_exit() {
  if (!awaits_signal && ::secure_getenv("TESSERA_SNAPSHOT") != nullptr) write_to_named_file();
}

void write_snapshot_on_out_of_memory() {
  static constinit std::atomic<bool> has_tried{false};
  if (!oom_snapshot_pattern().empty() && !has_tried.exchange(true))
    write_snapshot(runtime::text::file_name(oom_snapshot_pattern()), true);
}

}  // namespace tessera::libgc

TESSERA_BEGIN_EXPORTS
int tessera_gc_write_snapshot(const char* path) {
  return path != nullptr ? tessera::libgc::write_snapshot(path, false) : EINVAL;
}
TESSERA_END_EXPORTS
