#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/telemetry/text.hpp"

namespace tessera::runtime {

/// Writes lines of "[time][uptime][level][tags] GC(N) text", or only counts them.
class LogLines {
 public:
  /// The clock of one log. It never runs back, which readers would take for a restart.
  struct Timeline {
    os::Instant origin;
    os::Instant latest = origin;
  };

  struct Kind {
    std::string_view tags;
    std::string_view level = "info";
  };

  LogLines() = default;
  LogLines(std::string& out, Timeline& timeline) : out_(&out), timeline_(&timeline) {}

  /// Stamps the lines that follow.
  void at(os::Instant time) {
    if (out_ == nullptr) return;
    time = timeline_->latest = std::max(time, timeline_->latest);
    // The wall clock may have been set since the heap started.
    const auto wall = std::chrono::system_clock::now() - (os::Clock::now() - time);
    stamp_.clear();
    text::append(stamp_, "[", text::Date{wall}, "+0000][", uptime(time), "s][");
  }

  /// Numbers the lines that follow.
  void of_collection(std::optional<std::uint64_t> number) { number_ = number; }

  template <class... Parts>
  void add(Kind kind, const Parts&... parts) {
    constexpr std::size_t tags_width = 12;
    ++count_;
    if (out_ == nullptr) return;
    text::append(*out_, stamp_, kind.level, "][", kind.tags);
    out_->append(tags_width - std::min(tags_width, kind.tags.size()), ' ').append("] ");
    if (number_) text::append(*out_, "GC(", *number_, ") ");
    text::append(*out_, parts..., "\n");
  }

  [[nodiscard]] text::Fixed uptime(os::Instant time) const {
    return text::in_units(time - (timeline_ != nullptr ? timeline_->origin : time),
                          std::chrono::seconds(1), 3);
  }
  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  std::string* out_ = nullptr;
  Timeline* timeline_ = nullptr;
  std::string stamp_;
  std::optional<std::uint64_t> number_;
  std::size_t count_ = 0;
};

}  // namespace tessera::runtime
