#pragma once

#include <sys/types.h>
#include <cstdio>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tessera/options.hpp>
#include <tuple>
#include <vector>

#include "tools/files/temporary_folder.hpp"

namespace tessera::launch {

/// Has each process of a run write a GC log that can be read afterwards. If the user asks for log
/// files, those serve. Otherwise the logs go to a temporary folder, from which they are copied to
/// any stream that the user asked for.
class RunLogs {
 public:
  /// Make it before the run, from the user's options.
  explicit RunLogs(const Options& asked);

  /// To put after the user's options.
  [[nodiscard]] const std::string& options() const { return options_; }

  [[nodiscard]] bool has_stream() const { return stream_ != nullptr; }
  /// Copies the whole lines that are new.
  void copy_to_stream();

  /// The files that have been written since this was made.
  [[nodiscard]] std::vector<std::string> files() const;

 private:
  /// An inode, its size and the time of its last write. Rotation changes none of them.
  using Version = std::tuple<ino_t, off_t, time_t, long>;

  [[nodiscard]] std::map<std::string, Version> matches() const;

  std::optional<files::TemporaryFolder> folder_;
  /// As the option `log` has it.
  std::string name_;
  std::string options_;
  std::set<Version> earlier_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> stream_{nullptr, std::fclose};
  std::map<ino_t, off_t> copied_;
};

}  // namespace tessera::launch
