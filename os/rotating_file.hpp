#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "os/descriptor.hpp"
#include "os/file_thread.hpp"
#include "os/output.hpp"
#include "os/ring_writer.hpp"

namespace tessera::os {

/// A file NAME that is only appended to, and its predecessors NAME.1 (the newest) to NAME.`kept`.
/// While another writer has NAME, this one takes NAME-2, or NAME-3, and so on. A name that is not
/// itself a regular file, such as a pipe, a device or a symbolic link, is never moved.
///
/// Where the host is able to close its descriptor, and does, it opens a regular file again. Any
/// other name may lead to the host's data by then, as /dev/fd/3 would, so that is given up.
class RotatingFile final : public Output {
 public:
  RotatingFile(std::string name, std::size_t kept) : wanted_(std::move(name)), kept_(kept) {}
  ~RotatingFile() override;

  /// Opens the file unless that is done, after retiring what an earlier writer left there.
  int open() override { return open(Contents::retired); }
  std::size_t append(std::string_view text) override;
  void take_back(std::size_t bytes) const override;
  /// Makes the open file NAME.1.
  [[nodiscard]] bool retire() const override;
  void close() override;

 private:
  enum class Claim { ours, taken, moved };

  enum class Contents : bool { retired, kept };

  int open(Contents contents);
  Claim claim(Contents contents);
  bool recover();
  /// The size of the open file if its name still leads to it, and otherwise -1.
  [[nodiscard]] off_t size_if_named() const;

  std::string wanted_;
  std::size_t kept_;
  std::string name_;
  bool rotates_ = false;
  bool is_lost_ = false;
  bool has_told_of_loss_ = false;
  FileThread thread_;  ///< Only its jobs use or destroy these two.
  Descriptor file_;
  std::optional<RingWriter> writer_;
};

}  // namespace tessera::os
