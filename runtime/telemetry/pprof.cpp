// The messages and their fields' numbers are those of pprof's profile.proto.
#include "runtime/telemetry/pprof.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <tuple>
#include <vector>

#include "os/symbols.hpp"
#include "runtime/telemetry/gzip.hpp"
#include "runtime/telemetry/protobuf.hpp"

namespace tessera::runtime {
namespace {

// The fields of Profile. Those of the messages inside it are named where they are written.
constexpr unsigned sample_type_field = 1;
constexpr unsigned sample_field = 2;
constexpr unsigned mapping_field = 3;
constexpr unsigned location_field = 4;
constexpr unsigned function_field = 5;
constexpr unsigned string_field = 6;
constexpr unsigned time_field = 9;
constexpr unsigned period_type_field = 11;
constexpr unsigned period_field = 12;
constexpr unsigned default_sample_type_field = 14;

bool is_in_library(const os::SourceFrame& frame) {
  // An inlined function may have no mangled name.
  return is_librarys(frame.symbol) || frame.file.find("include/tessera/") != std::string::npos;
}

/// The library calls itself through these.
bool is_in_standard_library(const os::SourceFrame& frame) {
  return frame.symbol.starts_with("_ZSt") || frame.symbol.starts_with("_ZNSt") ||
         frame.symbol.starts_with("_ZNKSt") || frame.file.find("/c++/") != std::string::npos;
}

class PprofWriter {
 public:
  explicit PprofWriter(std::size_t sample_interval) {
    string_id("");
    profile_.message(sample_type_field, value_type("alloc_objects", "count"));
    profile_.message(sample_type_field, value_type("alloc_space", "bytes"));
    profile_.message(sample_type_field, value_type("inuse_objects", "count"));
    profile_.message(sample_type_field, value_type("inuse_space", "bytes"));
    profile_.number(default_sample_type_field, string_id("inuse_space"));
    profile_.message(period_type_field, value_type("space", "bytes"));
    profile_.number(period_field, sample_interval);
    const std::chrono::nanoseconds now = std::chrono::system_clock::now().time_since_epoch();
    profile_.number(time_field, static_cast<std::uint64_t>(now.count()));
    for (std::size_t i = 0; i < segments_.size(); ++i) add_mapping(i + 1, segments_[i]);
  }

  void add_sample(const Profile::Site& site, Profile::Amount allocated, Profile::Amount live) {
    enum : unsigned { location_id = 1, value, label };
    enum : unsigned { key = 1, str };
    const auto whole = [](double amount) {
      return static_cast<std::uint64_t>(std::llround(amount));
    };
    const std::array values{whole(allocated.objects), whole(allocated.bytes), whole(live.objects),
                            whole(live.bytes)};
    ProtobufMessage type;
    type.number(key, string_id("type")).number(str, string_id(site.type));
    ProtobufMessage sample;
    sample.packed(location_id, stack_of(site)).packed(value, values).message(label, type);
    profile_.message(sample_field, sample);
  }

  [[nodiscard]] const std::string& bytes() const { return profile_.bytes(); }

 private:
  using Frames = std::span<const os::SourceFrame>;

  /// From the program's call of the library outwards.
  std::vector<std::uint64_t> stack_of(const Profile::Site& site) {
    std::vector<std::uint64_t> stack;
    auto [call, inlined] = programs_call(site);
    for (; call < site.frames.size(); ++call) {
      const std::uintptr_t address = site.frames[call];
      const Frames frames = frames_at(address).subspan(std::exchange(inlined, 0));
      if (!frames.empty()) stack.push_back(location_id(address, frames));
    }
    if (stack.empty() || site.frames.size() == Profile::max_frames) {
      const os::SourceFrame note{stack.empty() ? "[other stacks]" : "[deeper]", {}};
      stack.push_back(location_id(0, {&note, 1}));
    }
    return stack;
  }

  /// Just past the library's frames: which call, and how many functions into those inlined there.
  std::pair<std::size_t, std::size_t> programs_call(const Profile::Site& site) {
    std::pair<std::size_t, std::size_t> past;
    for (std::size_t call = 0; call < site.frames.size(); ++call) {
      const Frames frames = frames_at(site.frames[call]);
      for (std::size_t inlined = 0; inlined < frames.size(); ++inlined) {
        // Whatever is inlined in one of the library's functions goes with it.
        if (is_in_library(frames[inlined]) || is_in_library(frames.back())) {
          past = {call, inlined + 1};
        } else if (!is_in_standard_library(frames[inlined])) {
          return past;
        }
      }
    }
    return past;
  }

  Frames frames_at(std::uintptr_t address) {
    const auto [place, is_new] = frames_.try_emplace(address);
    if (is_new) place->second = symbols_.frames_at(address);
    return place->second;
  }

  void add_mapping(std::uint64_t number, const os::CodeSegment& segment) {
    enum : unsigned { id = 1, start, limit, offset, filename };
    enum : unsigned { has_functions = 7, has_filenames, has_line_numbers, has_inline_frames };
    ProtobufMessage mapping;
    mapping.number(id, number).number(start, segment.begin).number(limit, segment.end);
    mapping.number(offset, segment.file_offset).number(filename, string_id(segment.path));
    // So that pprof does not go looking for the file.
    for (const unsigned flag : {has_functions, has_filenames, has_line_numbers, has_inline_frames})
      mapping.number(flag, 1);
    profile_.message(mapping_field, mapping);
  }

  std::uint64_t location_id(std::uintptr_t at, Frames frames) {
    enum : unsigned { id = 1, mapping_id, address, line };
    enum : unsigned { function = 1, line_number };
    const auto [place, is_new] =
        locations_.try_emplace({at, frames.front().symbol, frames.size()}, locations_.size() + 1);
    if (!is_new) return place->second;
    ProtobufMessage location;
    location.number(id, place->second).number(address, at);
    const auto holder = std::ranges::find_if(
        segments_, [&](const os::CodeSegment& each) { return each.begin <= at && at < each.end; });
    if (holder != segments_.end())
      location.number(mapping_id, static_cast<std::uint64_t>(holder - segments_.begin()) + 1);
    for (const os::SourceFrame& frame : frames) {
      ProtobufMessage source;
      source.number(function, function_id(frame)).number(line_number, frame.line);
      location.message(line, source);
    }
    profile_.message(location_field, location);
    return place->second;
  }

  std::uint64_t function_id(const os::SourceFrame& frame) {
    enum : unsigned { id = 1, name, system_name, filename };
    const std::uint64_t symbol = string_id(frame.symbol);
    const std::uint64_t file = string_id(frame.file);
    const auto [place, is_new] = functions_.try_emplace({symbol, file}, functions_.size() + 1);
    if (!is_new) return place->second;
    ProtobufMessage function;
    function.number(id, place->second).number(name, string_id(os::demangled(frame.symbol)));
    profile_.message(function_field, function.number(system_name, symbol).number(filename, file));
    return place->second;
  }

  ProtobufMessage value_type(std::string_view name, std::string_view unit_name) {
    enum : unsigned { type = 1, unit };
    ProtobufMessage message;
    message.number(type, string_id(name)).number(unit, string_id(unit_name));
    return message;
  }

  std::uint64_t string_id(std::string_view text) {
    const auto [place, is_new] = strings_.try_emplace(std::string(text), strings_.size());
    if (is_new) profile_.text(string_field, text);
    return place->second;
  }

  const os::Symbols symbols_;
  const std::vector<os::CodeSegment> segments_ = os::code_segments();
  ProtobufMessage profile_;
  std::map<std::uintptr_t, std::vector<os::SourceFrame>> frames_;
  std::map<std::string, std::uint64_t> strings_;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t> functions_;
  std::map<std::tuple<std::uintptr_t, std::string, std::size_t>, std::uint64_t> locations_;
};

}  // namespace

std::string to_pprof(std::span<const Profile::Share> allocated,
                     std::span<const Profile::Share> live, std::size_t sample_interval) {
  std::map<const Profile::Site*, Profile::Amount> live_by_site;
  for (const auto& [site, amount] : live) live_by_site[site] += amount;
  PprofWriter writer(sample_interval);
  for (const auto& [site, amount] : allocated) writer.add_sample(*site, amount, live_by_site[site]);
  return gzip_stored(writer.bytes());
}

}  // namespace tessera::runtime
