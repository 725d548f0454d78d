#include "tools/compare/memory_gauge.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>
#include <sstream>
#include <string>
#include <utility>

namespace tessera::compare {
namespace {

/// All the walks together then cost about nine times the last, and a steady process has none.
constexpr double growth_between_walks = 1.125;

/// A file of lines such as "Pss:  238 kB". A process that has ended has none.
class KernelCounts {
 public:
  explicit KernelCounts(const std::filesystem::path& path) {
    std::ostringstream text;
    text << '\n' << std::ifstream(path).rdbuf();
    text_ = text.str();
  }

  [[nodiscard]] bool has(const std::string& name) const { return end_of(name) != nullptr; }

  /// Zero if it is missing.
  std::int64_t operator[](const std::string& name) const {
    const char* const number = end_of(name);
    return number != nullptr ? std::strtoll(number, nullptr, 10) : 0;
  }

 private:
  [[nodiscard]] const char* end_of(const std::string& name) const {
    const std::string label = '\n' + name + ':';
    const std::size_t at = text_.find(label);
    return at != std::string::npos ? text_.c_str() + at + label.size() : nullptr;
  }

  std::string text_;
};

/// The two are read at different moments, so the part may seem the larger.
double share_of(std::int64_t part, std::int64_t whole) {
  return whole > 0 ? static_cast<double>(std::min(part, whole)) / static_cast<double>(whole) : 0;
}

}  // namespace

MemoryGauge::MemoryGauge(std::filesystem::path proc)
    : proc_(std::move(proc)), least_shared_on_machine_(shared_on_machine()) {}

void MemoryGauge::read(pid_t process) {
  const std::filesystem::path folder = proc_ / std::to_string(process);
  const KernelCounts status(folder / "status");
  if (!status.has("RssAnon")) return;
  // No contender forks, so its anonymous pages are all its own.
  const Kib anonymous = status["RssAnon"];
  const Kib mapped = status["RssShmem"];
  Kib committed = committed_in_memfds();

  const Kib size = anonymous + status["RssFile"] + std::max(mapped, committed);
  if (!last_walk_ ||
      static_cast<double>(size) > static_cast<double>(last_walk_->size) * growth_between_walks) {
    walk(folder, size);
    committed = committed_in_memfds();
  }
  if (!last_walk_) return;

  const Kib shared = std::max(committed, std::min(mapped, last_walk_->shared));
  const double mib = static_cast<double>(anonymous + last_walk_->files + shared) / 1024;
  if (!footprint_ || mib > footprint_->peak_mib) {
    footprint_ = {mib, last_walk_->huge_page_share, has_hidden_memfd_};
  }
}

void MemoryGauge::walk(const std::filesystem::path& folder, Kib size) {
  const KernelCounts rollup(folder / "smaps_rollup");
  const KernelCounts status(folder / "status");
  if (!rollup.has("Pss_Anon") || !status.has("RssAnon")) return;
  if (status["RssShmem"] > 0) find_memfds(folder);

  // Shared pages that are not mapped are taken to be like those that are.
  const Kib shared = std::max(rollup["Pss_Shmem"], committed_in_memfds());
  const double huge_share_of_shared = share_of(rollup["ShmemPmdMapped"], status["RssShmem"]);
  const Kib huge = rollup["AnonHugePages"] +
                   static_cast<Kib>(static_cast<double>(shared) * huge_share_of_shared);
  last_walk_ = {size, rollup["Pss_File"], rollup["Pss_Shmem"],
                share_of(huge, rollup["Pss_Anon"] + rollup["Pss_File"] + shared)};
}

void MemoryGauge::find_memfds(const std::filesystem::path& folder) {
  std::set<ino_t> hidden;
  std::ifstream maps(folder / "maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" /memfd:") == std::string::npos) continue;
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    ino_t inode = 0;
    char dash = 0;
    std::string other;
    std::istringstream(line) >> std::hex >> begin >> dash >> end >> other >> other >> other >>
        std::dec >> inode;
    if (memfds_.contains(inode)) continue;
    // This mapping may have gone by now. Then another of the same file will do.
    const std::filesystem::path link = folder / fmt::format("map_files/{:x}-{:x}", begin, end);
    if (const int file = ::open(link.c_str(), O_PATH | O_CLOEXEC); file >= 0) {
      memfds_.emplace(inode, file);
      hidden.erase(inode);
    } else {
      hidden.insert(inode);
    }
  }
  if (!hidden.empty() || !memfds_.empty()) has_hidden_memfd_ = !hidden.empty();
}

MemoryGauge::Kib MemoryGauge::committed_in_memfds() {
  if (has_hidden_memfd_) {
    // The kernel may still have been freeing an earlier process's when this one started.
    const Kib now = shared_on_machine();
    least_shared_on_machine_ = std::min(least_shared_on_machine_, now);
    return now - least_shared_on_machine_;
  }
  Kib committed = 0;
  for (const auto& [inode, file] : memfds_) {
    if (struct stat facts{}; ::fstat(file.get(), &facts) == 0)
      committed += facts.st_blocks * S_BLKSIZE / 1024;
  }
  return committed;
}

MemoryGauge::Kib MemoryGauge::shared_on_machine() const {
  return KernelCounts(proc_ / "meminfo")["Shmem"];
}

}  // namespace tessera::compare
