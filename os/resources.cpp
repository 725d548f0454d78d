#include "os/resources.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <string_view>
#include <vector>

#include "os/mapping.hpp"
#include "os/thread.hpp"

namespace tessera::os {
namespace {

namespace fs = std::filesystem;

/// The parts that are not empty. Streams would do, but the first takes 0.1 ms to set up its locale.
std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find(separator), text.size());
    if (end != 0) parts.push_back(text.substr(0, end));
  }
  return parts;
}

bool lists(std::string_view commas, std::string_view name) {
  return name.empty() ? commas.empty() : std::ranges::count(split(commas, ','), name) != 0;
}

/// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
fs::path unescaped(std::string_view escaped) {
  std::string word(escaped);
  for (std::size_t at = 0; at + 3 < word.size(); ++at) {
    unsigned char letter = 0;
    const char* const end = word.data() + at + 4;
    if (word[at] == '\\' && std::from_chars(&word[at + 1], end, letter, 8).ptr == end) {
      word.replace(at, 4, 1, static_cast<char>(letter));
    }
  }
  return word;
}

/// Where this process is in each hierarchy, and where those are mounted.
struct Hierarchies {
  Hierarchies(const FileReader& files, fs::path top)
      : root(std::move(top)),
        groups(files.read(root / "proc/self/cgroup")),
        mounts(files.read(root / "proc/self/mountinfo")) {}

  fs::path root;
  std::string groups;
  std::string mounts;
};

/// The folders from the top of a hierarchy's mount down to this process's group. The unified
/// hierarchy's controller is "".
std::vector<fs::path> group_folders(const Hierarchies& known, std::string_view controller) {
  fs::path group;
  // A line is id:controllers:path.
  for (std::string_view line : split(known.groups, '\n')) {
    line.remove_prefix(line.find(':') + 1);
    const std::size_t colon = line.find(':');
    if (colon != std::string_view::npos && lists(line.substr(0, colon), controller))
      group = line.substr(colon + 1);
  }
  if (group.empty()) return {};

  // A line is: id parent device root mount-point options [optional...] - type source options.
  for (const std::string_view line : split(known.mounts, '\n')) {
    if (line.find(controller.empty() ? " - cgroup2 " : " - cgroup ") == std::string::npos) continue;
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() < 10 || (!controller.empty() && !lists(words.back(), controller))) continue;
    const fs::path below = group.lexically_relative(unescaped(words[3]));
    if (below.empty() || *below.begin() == "..") continue;
    std::vector<fs::path> folders{known.root / unescaped(words[4]).relative_path()};
    for (const fs::path& name : below) {
      if (name != ".") folders.push_back(folders.back() / name);
    }
    return folders;
  }
  return {};
}

/// Takes the lower limit. "max" and -1, which mean none, arrive here as zero or less.
template <class T>
void tighten(std::optional<T>& limit, double value) {
  if (value > 0 && value < 0x1p62) limit = std::min(limit.value_or(T(value)), T(value));
}

/// Those that `text` starts with. They are whole, and the rest are zero.
std::array<double, 2> numbers_in(std::string_view text) {
  std::array<std::int64_t, 2> numbers{};
  const char* const end = text.data() + text.size();
  const auto [next, error] = std::from_chars(text.data(), end, numbers[0]);
  if (error == std::errc() && next != end) std::from_chars(next + 1, end, numbers[1]);
  return {static_cast<double>(numbers[0]), static_cast<double>(numbers[1])};
}

double read_number(const FileReader& files, const fs::path& file) {
  return numbers_in(files.read(file))[0];
}

/// The sum of the numbers that follow any of `keys` at the start of a line.
double sum_of(const FileReader& files, const fs::path& file,
              std::initializer_list<std::string_view> keys) {
  double sum = 0;
  const std::string text = files.read(file);
  for (const std::string_view line : split(text, '\n')) {
    for (const std::string_view key : keys) {
      if (!line.starts_with(key)) continue;
      const std::size_t at = std::min(line.find_first_not_of(' ', key.size()), line.size());
      double value = 0;
      std::from_chars(line.data() + at, line.data() + line.size(), value);
      sum += value;
    }
  }
  return sum;
}

std::size_t resource_limit(int resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

}  // namespace

CgroupLimits read_cgroup_limits(const fs::path& root) {
  // A heap waits for this when it starts, so all the files are read at once.
  const FileReader files;
  const Hierarchies known(files, root);
  std::vector<fs::path> paths;
  const auto list = [&](const char* controller, std::initializer_list<const char*> names) {
    for (const fs::path& folder : group_folders(known, controller)) {
      for (const char* name : names) paths.push_back(folder / name);
    }
  };
  list("", {"memory.max", "memory.high", "cpu.max"});
  list("memory", {"memory.limit_in_bytes"});
  list("cpu", {"cpu.cfs_quota_us", "cpu.cfs_period_us"});
  const std::vector<std::string> texts = files.read_all(paths);

  CgroupLimits limits;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    auto [amount, period] = numbers_in(texts[i]);
    if (paths[i].stem() == "memory") {
      tighten(limits.memory_bytes, amount);
      continue;
    }
    if (paths[i].filename() == "cpu.cfs_quota_us") period = numbers_in(texts[++i])[0];
    if (period > 0) tighten(limits.cpus, amount / period);
  }
  return limits;
}

std::size_t address_space_limit() noexcept { return resource_limit(RLIMIT_AS); }
std::size_t file_size_limit() noexcept { return resource_limit(RLIMIT_FSIZE); }

Resources available_resources(const CgroupLimits& limits) {
  Resources resources{static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * page_bytes,
                      std::max<std::size_t>(1, CpuSet::of_this_thread().size()), file_size_limit(),
                      address_space_limit()};
  if (limits.memory_bytes) {
    resources.memory_bytes = std::min(resources.memory_bytes, *limits.memory_bytes);
  }
  if (limits.cpus) {
    resources.cpus = std::min(resources.cpus, static_cast<std::size_t>(std::ceil(*limits.cpus)));
  }
  return resources;
}

MemoryGauge::MemoryGauge(const fs::path& root) : machine_(root / "proc/meminfo") {
  const Hierarchies known(files_, root);
  v1_groups_ = group_folders(known, "memory");
  v2_groups_ = group_folders(known, "");
}

MemoryGauge::Reading MemoryGauge::read() const {
  constexpr double margin = 0.05;
  constexpr double stalled_percent = 10;
  Reading reading;
  const auto consider = [&](double limit, double free) {
    reading.spare_bytes = std::min(reading.spare_bytes, free - margin * limit);
  };
  const double total = 1024 * sum_of(files_, machine_, {"MemTotal:"});
  const double available = 1024 * sum_of(files_, machine_, {"MemAvailable:"});
  if (available > 0) consider(total, available);

  // The kernel takes back files' pages before it kills, so those count as free.
  for (const fs::path& group : v1_groups_) {
    std::optional<double> limit;
    tighten(limit, read_number(files_, group / "memory.limit_in_bytes"));
    if (!limit) continue;
    consider(*limit, *limit - read_number(files_, group / "memory.usage_in_bytes") +
                         sum_of(files_, group / "memory.stat",
                                {"total_active_file ", "total_inactive_file "}));
  }
  for (const fs::path& group : v2_groups_) {
    std::optional<double> limit;
    for (const char* file : {"memory.max", "memory.high"})
      tighten(limit, read_number(files_, group / file));
    if (!limit) continue;
    consider(*limit, *limit - read_number(files_, group / "memory.current") +
                         sum_of(files_, group / "memory.stat", {"active_file ", "inactive_file "}));
    reading.is_stalling |=
        sum_of(files_, group / "memory.pressure", {"some avg10="}) >= stalled_percent;
  }
  return reading;
}

}  // namespace tessera::os
