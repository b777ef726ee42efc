#include "base/file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <utility>

#include "base/error.h"

namespace bt {

FileDescriptor::~FileDescriptor() {
  if (fd_ >= 0) close(fd_);
}

MappedMemory::~MappedMemory() {
  if (!pages_.empty() && !is_borrowed_) munmap(pages_.data(), pages_.size());
}

MappedMemory MappedMemory::of_file(int fd, size_t size, std::string_view name) {
  MappedMemory memory;
  if (size == 0) return memory;
  void* pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, fd, 0);
  if (pages == MAP_FAILED) fail_errno(name);
  memory.is_file_ = true;
  memory.pages_ = {static_cast<u8*>(pages), size};
  return memory;
}

MappedMemory MappedMemory::anonymous(size_t size) {
  MappedMemory memory;
  if (size == 0) return memory;
  void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) fail_errno(fmt::format("allocating {} bytes", size));
  madvise(pages, size, MADV_HUGEPAGE);  // far fewer page faults, where the system allows it
  memory.pages_ = {static_cast<u8*>(pages), size};
  return memory;
}

MappedMemory MappedMemory::copy_of(Bytes bytes) {
  MappedMemory memory = anonymous(bytes.size());
  std::copy(bytes.begin(), bytes.end(), memory.pages_.begin());
  return memory;
}

MappedMemory MappedMemory::borrow() const {
  MappedMemory memory;
  memory.pages_ = pages_;
  memory.is_file_ = is_file_;
  memory.is_borrowed_ = true;
  return memory;
}

void MappedMemory::release(Bytes part) const {
  if (!is_file_) return;
  static const auto page = static_cast<uintptr_t>(sysconf(_SC_PAGESIZE));
  const auto start = reinterpret_cast<uintptr_t>(part.data());
  const uintptr_t first = (start + page - 1) & ~(page - 1);
  const uintptr_t last = (start + part.size()) & ~(page - 1);
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_DONTNEED);
}

FileDescriptor open_regular_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return FileDescriptor();
  if (!S_ISREG(status.st_mode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
    return FileDescriptor();
  }
  return FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

std::optional<MappedMemory> map_regular_file(const std::string& path) {
  const FileDescriptor fd = open_regular_file(path);
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) return std::nullopt;
  // A device's registers look like a regular file under /sys.
  if (struct statfs system{}; fstatfs(fd.get(), &system) == 0 && system.f_type == SYSFS_MAGIC) {
    errno = EINVAL;
    return std::nullopt;
  }
  try {
    return MappedMemory::of_file(fd.get(), status.st_size, path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<std::string> read_regular_file(const std::string& path) {
  const FileDescriptor fd = open_regular_file(path);
  if (!fd) return std::nullopt;
  constexpr size_t kLargest = size_t{1} << 30;
  std::string text;
  if (struct stat status{};
      fstat(fd.get(), &status) == 0 && std::cmp_less(status.st_size, kLargest))
    text.reserve(status.st_size);
  char buffer[1 << 16];
  while (true) {
    const ssize_t count = read(fd.get(), buffer, sizeof buffer);
    if (count == 0) return text;
    if (count < 0 && errno != EINTR) return std::nullopt;
    if (count > 0 && text.size() + count > kLargest) {
      errno = EFBIG;
      return std::nullopt;
    }
    if (count > 0) text.append(buffer, count);
  }
}

FileDescriptor create_unnamed_file() {
  const char* folder = std::getenv("TMPDIR");
  std::string path = std::string(folder && *folder ? folder : "/tmp") + "/backtrail-XXXXXX";
  FileDescriptor fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd) fail_errno(path);
  unlink(path.c_str());
  return fd;
}

bool make_private(int fd) {
  struct stat file {};
  return fstat(fd, &file) != 0 || !S_ISREG(file.st_mode) || !(file.st_mode & 077) ||
         fchmod(fd, 0600) == 0;
}

bool write_all(int fd, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(fd, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes = bytes.subspan(count);
  }
  return true;
}

std::pair<FileDescriptor, FileDescriptor> make_pipe(int flags) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | flags) != 0) fail_errno("pipe");
  return {FileDescriptor(ends[0]), FileDescriptor(ends[1])};
}

}  // namespace bt
