#pragma once

#include <memory>

#include "runtime/telemetry/log_writer.hpp"

namespace tessera::runtime {

/// A bounded queue of records, and the thread that formats and writes them. Only that thread
/// touches the disk, and never with the queue's lock, so nothing else waits for the disk for long.
class RecordQueue {
 public:
  static constexpr std::size_t queue_limit = 1 << 14;  ///< Records. Bounds what a stuck disk costs.

  /// How long a record waits for others to share its write.
  static constexpr os::Duration batch_time = std::chrono::milliseconds(50);

  /// How long construction and destruction wait for a disk that does nothing.
  static constexpr os::Duration timeout = std::chrono::seconds(1);

  /// Throws std::system_error if the file is soon known not to open.
  RecordQueue(const char* thread_name, FileSettings settings, std::unique_ptr<Format> format);
  RecordQueue(const RecordQueue&) = delete;
  RecordQueue& operator=(const RecordQueue&) = delete;
  ~RecordQueue() { stop(); }

  /// Writes what is queued and ends the file. Later records go nowhere.
  void stop();

  void push(Record record);

  /// Adds pacing to the last record if that is pacing too, so that it takes few lines.
  void push_merged(const DelayRecord& delay);

  [[nodiscard]] std::uint64_t dropped_lines() const;

 private:
  struct Shared;

  std::shared_ptr<Shared> shared_;  ///< The thread keeps it alive if it has to be left behind.
};

}  // namespace tessera::runtime
