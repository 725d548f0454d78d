#include "os/read_file.hpp"

#include <fcntl.h>

#include "os/descriptor.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

std::size_t fill_from(const char* path, std::span<char> room) {
  const Descriptor file(system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NOCTTY));
  std::size_t filled = 0;
  while (file && filled < room.size()) {
    const long bytes =
        system_call(SYS_pread64, file.get(), &room[filled], room.size() - filled, filled);
    if (bytes <= 0) break;
    filled += static_cast<std::size_t>(bytes);
  }
  return filled;
}

}  // namespace

/// A file of /proc has no size, so one that fills its room is read again into more.
std::string FileReader::read(const std::filesystem::path& path) const {
  constexpr std::size_t first_room = 4 << 10;
  std::string text;
  for (std::size_t room = first_room;; room *= 4) {
    text.resize(room);
    text.resize(thread_.ask([&] { return fill_from(path.c_str(), text); }));
    if (text.size() < room) return text;
  }
}

std::vector<std::string> FileReader::read_all(std::span<const std::filesystem::path> paths) const {
  constexpr std::size_t usual_bytes = 512;
  std::vector<std::string> texts(paths.size(), std::string(usual_bytes, '\0'));
  thread_.run([&] {
    // Shrinking a string frees nothing.
    for (std::size_t i = 0; i < paths.size(); ++i)
      texts[i].resize(fill_from(paths[i].c_str(), texts[i]));
  });
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (texts[i].size() == usual_bytes) texts[i] = read(paths[i]);
  }
  return texts;
}

}  // namespace tessera::os
