#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tools/compare/contender.hpp"
#include "tools/files/temporary_folder.hpp"

namespace tessera::compare {

/// "jdk-parallel", "jdk-g1" and so on.
std::vector<std::string> jdk_peer_names();

/// The one of those that a collector of Tessera's is modelled on.
std::string matching_jdk_peer(std::string_view collector);

/// The JDK at JAVA_HOME, or else on PATH, with the Java port compiled into a temporary folder.
/// Compiling beforehand keeps the compiler out of the measured JVM's heap and JIT queue.
class Jdk {
 public:
  /// Throws Absent.
  Jdk();

  /// Usable while this Jdk lasts.
  [[nodiscard]] Contender contender(const std::string& name) const;

 private:
  std::filesystem::path tools_;
  files::TemporaryFolder classes_;
  bool has_compact_headers_;
};

}  // namespace tessera::compare
