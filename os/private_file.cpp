#include "os/private_file.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <atomic>

#include "os/error.hpp"
#include "os/system_call.hpp"

namespace tessera::os {
namespace {

constexpr mode_t owner_only = S_IRUSR | S_IWUSR;

/// The way to give a name to a file that has none, without privileges.
std::string link_to(const Descriptor& file) {
  return "/proc/thread-self/fd/" + std::to_string(file.get());
}

}  // namespace

template <class Create>
long PrivateFile::with_temporary_name(Create create) {
  static constinit std::atomic<unsigned> names{0};
  for (;;) {
    std::string name = ".tessera-" + std::to_string(::getpid()) + "-" + std::to_string(++names);
    const long result = create(name.c_str());
    if (result >= 0) {
      temporary_name_ = std::move(name);
      return result;
    }
    if (errno != EEXIST) fail(errno);
  }
}

PrivateFile::PrivateFile(const std::string& path)
    : what_("tessera: cannot write " + path), name_(path.substr(path.rfind('/') + 1)) {
  if (path.empty() || path.find('\0') != std::string::npos) fail(EINVAL);
  const std::string folder = path.substr(0, path.size() - name_.size()) + ".";
  folder_ = Descriptor(
      system_call(SYS_openat, AT_FDCWD, folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder_) fail(errno);
  // Renaming would replace a device or a link, and not write through it.
  if (struct stat status{}; ::lstat(path.c_str(), &status) != 0) {
    if (errno != ENOENT) fail(errno);
  } else if (!S_ISREG(status.st_mode)) {
    what_ += ", which is not a regular file";
    fail(S_ISDIR(status.st_mode) ? EISDIR : EEXIST);
  }

  constexpr int flags = O_RDWR | O_CLOEXEC;
  file_ = Descriptor(system_call(SYS_openat, folder_.get(), ".", O_TMPFILE | flags, owner_only));
  if (file_ && ::access(link_to(file_).c_str(), F_OK) == 0) return;
  file_ = Descriptor(with_temporary_name([&](const char* name) {
    return system_call(SYS_openat, folder_.get(), name, O_CREAT | O_EXCL | flags, owner_only);
  }));
  if (file_) return;
  const int error = errno;
  system_call(SYS_unlinkat, folder_.get(), temporary_name_.c_str(), 0);
  fail(error);
}

PrivateFile::~PrivateFile() {
  if (!temporary_name_.empty())
    system_call(SYS_unlinkat, folder_.get(), temporary_name_.c_str(), 0);
}

void PrivateFile::fail(int error) const { throw_error(what_.c_str(), error); }

void PrivateFile::append(std::string_view bytes) {
  // The kernel would end the process, with SIGXFSZ.
  if (rlimit limit{};
      ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && size_ + bytes.size() > limit.rlim_cur) {
    fail(EFBIG);
  }
  while (!bytes.empty()) {
    const long written = system_call(SYS_pwrite64, file_.get(), bytes.data(), bytes.size(), size_);
    if (written < 0 && errno == EINTR) continue;
    if (written <= 0) fail(written < 0 ? errno : ENOSPC);
    size_ += static_cast<std::size_t>(written);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

std::size_t PrivateFile::read(std::size_t position, std::span<char> bytes) const {
  for (;;) {
    const long got = system_call(SYS_pread64, file_.get(), bytes.data(), bytes.size(), position);
    if (got > 0 || (got == 0 && position >= size_)) return static_cast<std::size_t>(got);
    if (got == 0 || errno != EINTR) fail(got == 0 ? EIO : errno);
  }
}

void PrivateFile::publish() {
  // A file system may report a full disk only now.
  if (system_call(SYS_fdatasync, file_.get()) != 0 && errno != EINVAL) fail(errno);
  if (temporary_name_.empty()) {
    const std::string link = link_to(file_);
    with_temporary_name([&](const char* name) {
      return system_call(SYS_linkat, AT_FDCWD, link.c_str(), folder_.get(), name,
                         AT_SYMLINK_FOLLOW);
    });
  }
  const int folder = folder_.get();
  if (system_call(SYS_renameat, folder, temporary_name_.c_str(), folder, name_.c_str()) != 0)
    fail(errno);
  temporary_name_.clear();
}

}  // namespace tessera::os
