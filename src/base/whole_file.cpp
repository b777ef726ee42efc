#include "base/whole_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <random>

#include "base/error.h"
#include "base/text.h"

namespace bt {
namespace {

constexpr int kMostLinks = 40;

std::string folder_of(const std::string& path) {
  return path.find('/') == std::string::npos ? "./" : std::string(directory_name(path)) + "/";
}

// Renaming over a symbolic link would replace the link, not the file that the user means.
std::string behind_links(std::string path) {
  for (int links = 0; links < kMostLinks; ++links) {
    std::string next(PATH_MAX, '\0');
    const ssize_t length = readlink(path.c_str(), next.data(), next.size());
    if (length <= 0) break;
    next.resize(length);
    path = next[0] == '/' ? next : folder_of(path).append(next);
  }
  return path;
}

std::string temporary_beside(const std::string& path) {
  std::random_device random;
  return fmt::format("{}.backtrail-{:08x}{:08x}", folder_of(path), random(), random());
}

}  // namespace

WholeFile::WholeFile(std::string path, Readers readers) : name_(std::move(path)) {
  const mode_t mode = readers == Readers::kOwner ? 0600 : 0666;
  struct stat old {};
  const bool exists = stat(name_.c_str(), &old) == 0;
  if (name_ == "-" || name_ == "/dev/stdout") {
    name_ = "standard output";
    fd_ = FileDescriptor(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3));
  } else if (exists && !S_ISREG(old.st_mode)) {
    fd_ = FileDescriptor(open(name_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  } else if (exists ? access(name_.c_str(), W_OK) == 0 : errno == ENOENT) {
    target_ = behind_links(name_);
    // A file without a name vanishes even if the program is killed. /proc gives it one later.
    if (access("/proc/self/fd", X_OK) == 0)
      fd_ =
          FileDescriptor(open(folder_of(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
    if (!fd_) {
      temporary_ = temporary_beside(target_);
      fd_ = FileDescriptor(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    }
    if (fd_ && exists && readers == Readers::kAsUsual) fchmod(fd_.get(), old.st_mode & 0777);
  }
  if (!fd_) fail_errno(name_);
  if (readers == Readers::kOwner) make_private(fd_.get());
}

WholeFile::~WholeFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

bool WholeFile::is_terminal() const { return isatty(fd_.get()); }

void WholeFile::write(Bytes bytes) {
  if (write_all(fd_.get(), bytes)) return;
  if (errno == EPIPE) throw OutputClosed();
  fail_errno(name_);
}

void WholeFile::drain(TextBuffer& text) {
  write(as_bytes(text.view()));
  text.truncate(0);
}

void WholeFile::commit() {
  if (target_.empty()) return;
  if (temporary_.empty()) {
    temporary_ = temporary_beside(target_);
    const std::string handle = fmt::format("/proc/self/fd/{}", fd_.get());
    if (linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_errno(name_);
  }
  // Network file systems report a full disk when a descriptor is closed.
  if (close(dup(fd_.get())) != 0 || std::rename(temporary_.c_str(), target_.c_str()) != 0)
    fail_errno(name_);
  temporary_.clear();
}

}  // namespace bt
