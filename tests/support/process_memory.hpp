// What the kernel says of this process's memory.
#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

#include "os/mapping.hpp"

namespace tessera::test {

/// A figure of /proc/self/status, such as "VmData:", in bytes.
inline std::size_t status_bytes(std::string_view name) {
  std::ifstream status("/proc/self/status");
  std::size_t kibibytes = 0;
  for (std::string word; status >> word && word != name;) {
  }
  EXPECT_TRUE(status >> kibibytes);
  return kibibytes << 10;
}

/// For a view of a file, this is what the file holds, whether or not the view can be accessed.
inline std::size_t resident_bytes(os::Range range) {
  std::vector<unsigned char> pages(range.bytes / os::page_bytes);
  EXPECT_EQ(::mincore(range.data(), range.bytes, pages.data()), 0);
  const std::string_view states(reinterpret_cast<const char*>(pages.data()), pages.size());
  std::size_t count = 0;
  for (std::size_t at = 0; (at = states.find('\1', at)) != std::string_view::npos; ++at) ++count;
  return count * os::page_bytes;
}

/// What the kernel has given to the first GiB of the only heap's file, whatever its statistics say.
inline std::size_t heap_file_bytes() {
  std::ifstream maps("/proc/self/maps");
  os::Range whole;
  for (std::string line; std::getline(maps, line);) {
    if (line.find(" 00000000 ") == std::string::npos ||
        line.find("memfd:tessera") == std::string::npos) {
      continue;
    }
    const std::uintptr_t begin = std::stoul(line, nullptr, 16);
    const std::size_t bytes = std::stoul(line.substr(line.find('-') + 1), nullptr, 16) - begin;
    if (bytes > whole.bytes) whole = {begin, bytes};
  }
  EXPECT_NE(whole.bytes, 0U);
  return resident_bytes(whole.part(0, std::min(whole.bytes, std::size_t{1} << 30)));
}

}  // namespace tessera::test
