#include "base/cache_folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <vector>

#include "base/byte_reader.h"
#include "base/error.h"

// A file holds its stamp, a NUL, the CRC-32 of its contents, and the contents.
namespace bt {
namespace {

u32 checksum_of(std::string_view contents) {
  return libdeflate_crc32(0, contents.data(), contents.size());
}

// The XDG specification has relative paths ignored.
std::string cache_home() {
  for (const auto& [variable, below] : {std::pair("XDG_CACHE_HOME", ""), {"HOME", "/.cache"}})
    if (const char* value = std::getenv(variable); value && value[0] == '/')
      return std::string(value) + below;
  return "";
}

}  // namespace

CacheFolder::CacheFolder(std::string_view name, u64 most_bytes)
    : path_(cache_home()), most_bytes_(most_bytes) {
  if (!path_.empty()) path_.append("/backtrail/").append(name);
}

// Under sudo, HOME can be another user's: their files are not to be trusted, nor theirs to lose.
bool CacheFolder::is_own() const {
  struct stat status {};
  std::string existing = path_;
  while (!existing.empty() && stat(existing.c_str(), &status) != 0)
    existing.resize(existing.rfind('/'));
  return !existing.empty() && status.st_uid == geteuid();
}

std::optional<MappedMemory> CacheFolder::open(const std::string& name,
                                              std::string_view stamp) const {
  std::optional<MappedMemory> file = is_own() ? map_regular_file(path_ + "/" + name) : std::nullopt;
  const std::string_view text = file ? as_text(file->bytes()) : "";
  if (text.size() < stamp.size() + 1 + sizeof(u32) || text.size() > most_bytes_ ||
      !text.starts_with(stamp) || text[stamp.size()] != '\0')
    return std::nullopt;
  return file;
}

bool CacheFolder::has(const std::string& name, std::string_view stamp) const {
  return open(name, stamp).has_value();
}

std::optional<std::string> CacheFolder::read(const std::string& name,
                                             std::string_view stamp) const {
  const std::optional<MappedMemory> file = open(name, stamp);
  if (!file) return std::nullopt;
  ByteReader in = ByteReader(file->bytes()).skip(stamp.size() + 1);
  const u32 checksum = in.read<u32>();
  std::string contents(as_text(in.rest()));
  if (checksum != checksum_of(contents)) return std::nullopt;
  utimensat(AT_FDCWD, (path_ + "/" + name).c_str(), nullptr, 0);
  return contents;
}

// Renaming lets readers see the old file or the new one. There is no need to wait for the disk:
// the checksum finds what a crash leaves.
void CacheFolder::write(const std::string& name, std::string_view stamp,
                        std::string_view contents) const {
  if (!is_own() || contents.size() > most_bytes_ / 2) return;
  for (size_t end = 0; end != std::string::npos;) {
    end = path_.find('/', end + 1);
    mkdir(path_.substr(0, end).c_str(), 0700);
  }
  std::string temporary = path_ + "/new-XXXXXX";
  const FileDescriptor fd(mkostemp(temporary.data(), O_CLOEXEC));
  if (!fd) return;
  const u32 checksum = checksum_of(contents);
  std::string head = std::string(stamp) + '\0';
  head.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  if (!write_all(fd.get(), as_bytes(head)) || !write_all(fd.get(), as_bytes(contents)) ||
      rename(temporary.c_str(), (path_ + "/" + name).c_str()) != 0)
    unlink(temporary.c_str());
  shrink();
}

void CacheFolder::shrink() const {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path_.c_str()), closedir);
  if (!folder) return;
  std::vector<std::tuple<i64, i64, u64, std::string>> files;
  while (const dirent* entry = readdir(folder.get())) {
    struct stat status {};
    if (fstatat(dirfd(folder.get()), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISREG(status.st_mode))
      files.emplace_back(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_size,
                         entry->d_name);
  }
  std::ranges::sort(files, std::greater());
  u64 kept = 0;
  for (const auto& [seconds, nanoseconds, size, name] : files) {
    kept += size;
    if (kept > most_bytes_) unlinkat(dirfd(folder.get()), name.c_str(), 0);
  }
}

std::string stamp_of_file(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return "";
  return fmt::format("{}:{}:{}:{}.{}:{}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

}  // namespace bt
