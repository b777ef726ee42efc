#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/types.h"

namespace bt {

// Owns a file descriptor.
class FileDescriptor {
 public:
  explicit FileDescriptor(int fd = -1) : fd_(fd) {}
  FileDescriptor(FileDescriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

// Owns pages: a file's, read-only, or fresh zeroed ones.
class MappedMemory {
 public:
  MappedMemory() = default;
  MappedMemory(MappedMemory&& other) noexcept { *this = std::move(other); }
  MappedMemory& operator=(MappedMemory&& other) noexcept {
    std::swap(pages_, other.pages_);
    std::swap(is_file_, other.is_file_);
    std::swap(is_borrowed_, other.is_borrowed_);
    return *this;
  }
  ~MappedMemory();

  static MappedMemory of_file(int fd, size_t size, std::string_view name);
  static MappedMemory anonymous(size_t size);
  static MappedMemory copy_of(Bytes bytes);
  // The same pages, which stay this object's.
  MappedMemory borrow() const;

  Bytes bytes() const { return pages_; }
  std::span<u8> writable() { return pages_; }

  // Gives back the whole pages inside `part`, if a file backs them. They stay readable.
  void release(Bytes part) const;

 private:
  std::span<u8> pages_;
  bool is_file_ = false;
  bool is_borrowed_ = false;
};

// Paths in recordings are untrusted: these open regular files only, so a FIFO or a device can
// neither hang the program nor be disturbed by it.
FileDescriptor open_regular_file(const std::string& path);
std::optional<MappedMemory> map_regular_file(const std::string& path);
// Reads to the end, so it also serves files under /proc, which have no size. At most 1 GiB.
std::optional<std::string> read_regular_file(const std::string& path);

// A file in TMPDIR that has no name, and so goes when it is closed. Throws Error.
FileDescriptor create_unnamed_file();

// Takes the rights of others from a regular file. False if it has some and keeps them.
bool make_private(int fd);

// Retries interrupted and partial writes. False with errno set on failure.
bool write_all(int fd, Bytes bytes);

// The reading end and the writing end, both closed by exec. Throws Error.
std::pair<FileDescriptor, FileDescriptor> make_pipe(int flags = 0);

}  // namespace bt
