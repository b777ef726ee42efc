#include "record/session/output/build_id_cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/error.h"
#include "binary/symbols/object_files.h"
#include "binary/symbols/same_code.h"
#include "binary/symbols/search.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

constexpr std::string_view kUpToRoot = "../..";

void make_folders(std::string_view path) {
  for (size_t end = 0; end != path.npos;) {
    end = path.find('/', end + 1);
    const std::string folder(path.substr(0, end));
    if (mkdir(folder.c_str(), 0755) != 0 && errno != EEXIST) fail_errno(folder);
  }
}

// Readers see the whole file or none of it.
void write_atomically(const std::string& path, Bytes content) {
  std::string temporary = path + ".XXXXXX";
  const FileDescriptor fd(mkostemp(temporary.data(), O_CLOEXEC));
  if (!fd) fail_errno(path);
  if (write_all(fd.get(), content) && std::rename(temporary.c_str(), path.c_str()) == 0) return;
  const int cause = errno;
  unlink(temporary.c_str());
  errno = cause;
  fail_errno(path);
}

bool climbs(std::string_view path) {
  const std::vector<std::string_view> parts = split(path, "/");
  return std::ranges::find(parts, "..") != parts.end();
}

}  // namespace

BuildId build_id_of_file(const std::string& path) {
  const auto file = symbols::ElfFile::open(path);
  return file ? file->build_id() : BuildId();
}

BuildIdCache::BuildIdCache() : root_(symbols::Search().cache_directory()) {}

std::string BuildIdCache::link_of(const std::string& id) const {
  return fmt::format("{}/.build-id/{}/{}", root_, id.substr(0, 2), id.substr(2));
}

bool BuildIdCache::has(const BuildId& id, std::string_view kind) const {
  return access(fmt::format("{}/{}", link_of(id.hex()), kind).c_str(), F_OK) == 0;
}

void BuildIdCache::add(const BuildId& id, const std::string& path, std::string_view kind,
                       Bytes content) const {
  if (climbs(path)) fail("{}: a path with .. cannot be cached", path);
  const std::string link = link_of(id.hex());
  if (access(link.c_str(), F_OK) != 0) {
    const std::string entry =
        fmt::format("{}{}/{}", path.starts_with('/') ? "" : "/", path, id.hex());
    make_folders(root_ + entry);
    make_folders(directory_name(link));
    const std::string target = std::string(kUpToRoot) + entry;
    if (access(link.c_str(), F_OK) != 0) unlink(link.c_str());  // it may dangle
    if (symlink(target.c_str(), link.c_str()) != 0 && errno != EEXIST) fail_errno(link);
  }
  write_atomically(fmt::format("{}/{}", link, kind), content);
}

void BuildIdCache::replace_false_twin(const symbols::ElfFile& binary, const BuildId& id) const {
  const std::string folder = link_of(id.hex());
  const std::string path = folder + "/elf";
  struct stat own {};
  struct stat stored {};
  if (stat(binary.path().c_str(), &own) != 0 || stat(path.c_str(), &stored) != 0 ||
      own.st_ctime < stored.st_mtime)
    return;
  const auto cached = symbols::ElfFile::open(path);
  if (!cached || have_same_code(*cached, binary)) return;
  const std::string aside =
      fmt::format("{}/{}{}", folder, symbols::kSupersededPrefix, own.st_mtime);
  if (std::rename(path.c_str(), aside.c_str()) != 0) fail_errno(aside);
  write_atomically(path, binary.bytes());
}

std::vector<BuildIdCache::Entry> BuildIdCache::list() const {
  std::vector<Entry> entries;
  for (const std::string& head : list_folder(root_ + "/.build-id")) {
    for (const std::string& tail : list_folder(fmt::format("{}/.build-id/{}", root_, head))) {
      const std::string id = head + tail;
      char buffer[PATH_MAX];
      const ssize_t size = readlink(link_of(id).c_str(), buffer, sizeof buffer);
      std::string_view target(buffer, std::max<ssize_t>(size, 0));
      if (!target.starts_with(kUpToRoot) || base_name(target) != id) continue;
      target = directory_name(target.substr(kUpToRoot.size()));
      if (climbs(target)) continue;
      entries.push_back({id, std::string(target.substr(target.starts_with("/[")))});
    }
  }
  return entries;
}

void BuildIdCache::remove(const Entry& entry) const {
  const std::string link = link_of(entry.id);
  const std::string folder = fmt::format("{}/{}/{}", root_, entry.path, entry.id);
  for (const std::string& name : list_folder(folder)) {
    const std::string file = fmt::format("{}/{}", folder, name);
    if (unlink(file.c_str()) != 0) fail_errno(file);
  }
  if (unlink(link.c_str()) != 0) fail_errno(link);
  for (std::string_view emptied : {std::string_view(folder), directory_name(link)})
    while (emptied.size() > root_.size() && rmdir(std::string(emptied).c_str()) == 0)
      emptied = directory_name(emptied);
}

}  // namespace bt::record
