#include "record/session/output/mapped_files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "record/session/kernel/ring_buffer.h"

namespace bt::record {
namespace {

// A build or a busy host maps files without end, and held files keep their room on the disk.
constexpr size_t kMostFiles = 500;
constexpr size_t kMostRoots = 16;

std::string path_of(const FileDescriptor& fd) { return fmt::format("/proc/self/fd/{}", fd.get()); }

std::unique_ptr<symbols::ElfFile> open_if_same(const std::string& path, const BuildId& id) {
  auto file = symbols::ElfFile::open(path);
  return file && (id.empty() || id.matches(file->build_id())) ? std::move(file) : nullptr;
}

}  // namespace

// The other roots serve a process that has ended already, as the brief children of a build do.
std::vector<std::string> MappedFiles::places_of(const std::string& path, i32 process) const {
  std::vector<std::string> places = {fmt::format("/proc/{}/root{}", process, path), path};
  for (const auto& [identity, root] : roots_) places.push_back(path_of(root) + path);
  return places;
}

void MappedFiles::hold_root_of(i32 process) {
  if (roots_.size() == kMostRoots) return;
  FileDescriptor root(::open(fmt::format("/proc/{}/root", process).c_str(), O_PATH | O_CLOEXEC));
  if (struct stat status{}; root && fstat(root.get(), &status) == 0)
    roots_.try_emplace({status.st_dev, status.st_ino}, std::move(root));
}

void MappedFiles::hold(Bytes records, const perfdata::Header& header) {
  for_each_record(records, header, [&](const perfdata::Record& record) {
    if (record.type() == perfdata::RecordType::kMmap2) hold(perfdata::MmapRecord::parse(record));
  });
}

void MappedFiles::hold(const perfdata::MmapRecord& mapping) {
  if (!mapping.executable || !mapping.path.starts_with('/') || mapping.path.starts_with("//") ||
      mapping.pid <= 0 || files_.size() == kMostFiles)
    return;
  const std::string path(mapping.path);
  FileDescriptor& held = files_[{path, mapping.build_id.hex()}];
  if (held) return;
  hold_root_of(mapping.pid);
  // Only these two lead to a file that has been deleted, and the first needs privileges.
  std::vector<std::string> places = places_of(path, mapping.pid);
  places.insert(places.begin(), fmt::format("/proc/{}/map_files/{:x}-{:x}", mapping.pid,
                                            mapping.start, mapping.start + mapping.length));
  places.push_back(fmt::format("/proc/{}/exe", mapping.pid));
  // Without an id to check, only the path can be trusted: the process may have moved on.
  if (mapping.build_id.empty()) places = {places[1], places[2]};
  for (const std::string& place : places) {
    FileDescriptor fd = open_regular_file(place);
    if (!fd || !open_if_same(path_of(fd), mapping.build_id)) continue;
    held = std::move(fd);
    return;
  }
}

std::unique_ptr<symbols::ElfFile> MappedFiles::open(const std::string& path, const BuildId& id,
                                                    i32 process) const {
  std::vector<std::string> places = places_of(path, process);
  if (id.empty()) places.resize(2);
  for (const std::string& known_id : {std::string(), id.hex()})
    if (const auto held = files_.find({path, known_id}); held != files_.end() && held->second)
      places.insert(places.begin(), path_of(held->second));
  for (const std::string& place : places)
    if (auto file = open_if_same(place, id)) return file;
  return nullptr;
}

}  // namespace bt::record
