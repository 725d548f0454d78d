// Each probe uses a feature for real, and says what it found. It throws if the feature is missing,
// and may leave the process changed.
#pragma once

#include <filesystem>
#include <string>

namespace tessera::doctor {

/// Where /proc and /sys are read.
using Root = std::filesystem::path;

std::string probe_multi_mapping(const Root& root);
std::string probe_huge_pages(const Root& root);
std::string probe_io_uring(const Root& root);
std::string probe_numa(const Root& root);
std::string probe_counters(const Root& root);
std::string probe_userfaultfd(const Root& root);

std::string probe_cgroup(const Root& root);
std::string probe_mapping_count(const Root& root);

}  // namespace tessera::doctor
