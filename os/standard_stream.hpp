#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <optional>
#include <string_view>
#include <utility>

#include "os/file_thread.hpp"
#include "os/output.hpp"

namespace tessera::os {

// What a path is set to for the process's own streams.
inline constexpr std::string_view standard_output = "stdout";
inline constexpr std::string_view standard_error = "stderr";
inline bool is_standard_stream(std::string_view path) {
  return path == standard_output || path == standard_error;
}

/// Standard output or error, as it is when this is made: the host may later close the number and
/// open its own data there. Opening /dev/stdout would not do, since a socket cannot be opened, and
/// a file would get a second position, from which the host's output and this would overwrite each
/// other.
class StandardStream final : public Output {
 public:
  explicit StandardStream(int number) : number_(number), thread_(number) {}

  int open() override;
  std::size_t append(std::string_view text) override;

 private:
  using Inode = std::pair<dev_t, ino_t>;

  static std::optional<Inode> inode_of(int number);
  /// For a job.
  std::size_t write(std::string_view text);

  const int number_;
  FileThread thread_;
  std::optional<Inode> inode_;
  const std::optional<Inode> error_inode_ = inode_of(STDERR_FILENO);
  bool is_lost_ = false;  ///< It can be only where the thread has no table of its own.
};

}  // namespace tessera::os
