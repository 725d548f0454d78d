#include "bench/harness/resident.hpp"

#include <fstream>
#include <stdexcept>
#include <string>

namespace tessera::bench {
namespace {

std::size_t status_bytes(const std::string& key) {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(key + ':')) return std::stoull(line.substr(key.size() + 1)) << 10;
  }
  throw std::runtime_error("cannot read " + key + " from /proc/self/status");
}

}  // namespace

std::size_t resident_bytes() { return status_bytes("VmRSS"); }
std::size_t peak_resident_bytes() { return status_bytes("VmHWM"); }

bool reset_peak_resident() {
  std::ofstream control("/proc/self/clear_refs");
  return (control << "5" << std::flush).good();
}

}  // namespace tessera::bench
