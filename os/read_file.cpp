#include "os/read_file.hpp"

#include <fcntl.h>

#include "os/descriptor.hpp"
#include "os/system_call.hpp"

namespace tessera::os {

std::size_t fill_from(const BriefFileJobs& jobs, const char* path, std::span<char> room) noexcept {
  const long opened = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
  if (opened < 0) return 0;
  // Its checks take longer than the reads.
  const Descriptor guarded = jobs.are_private() ? Descriptor() : Descriptor(opened);
  std::size_t filled = 0;
  while (filled < room.size()) {
    const long bytes = system_call(SYS_pread64, jobs.are_private() ? opened : guarded.get(),
                                   &room[filled], room.size() - filled, filled);
    if (bytes <= 0) break;
    filled += static_cast<std::size_t>(bytes);
  }
  if (jobs.are_private()) system_call(SYS_close, opened);
  return filled;
}

/// A file of /proc has no size, so one that fills its room is read again into more.
std::string FileReader::read(const std::filesystem::path& path) const {
  constexpr std::size_t first_room = 4 << 10;
  std::string text;
  for (std::size_t room = first_room;; room *= 4) {
    text.resize(room);
    std::size_t filled = 0;
    jobs_.run([&] { filled = fill_from(jobs_, path.c_str(), text); });
    text.resize(filled);
    if (text.size() < room) return text;
  }
}

std::vector<std::string> FileReader::read_all(std::span<const std::filesystem::path> paths) const {
  constexpr std::size_t usual_bytes = 512;
  std::vector<std::string> texts(paths.size(), std::string(usual_bytes, '\0'));
  std::vector<std::size_t> filled(paths.size());
  jobs_.run([&] {
    for (std::size_t i = 0; i < paths.size(); ++i)
      filled[i] = fill_from(jobs_, paths[i].c_str(), texts[i]);
  });
  for (std::size_t i = 0; i < paths.size(); ++i) {
    texts[i].resize(filled[i]);
    if (filled[i] == usual_bytes) texts[i] = read(paths[i]);
  }
  return texts;
}

}  // namespace tessera::os
