#include "binary/source/finder.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "base/md5.h"
#include "base/path.h"
#include "binary/symbols/debuginfod.h"
#include "binary/symbols/dwarf/debug_info.h"
#include "binary/symbols/object.h"
#include "formats/archive/writer.h"

namespace bt::source {
namespace {

using State = File::State;
using Time = std::pair<i64, i64>;

Time modified(const struct stat& status) { return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec}; }

// Copying a file only makes it younger, so the oldest is nearest to the time of the build.
std::optional<Time> build_time(const symbols::Object* object) {
  std::optional<Time> oldest;
  if (!object) return oldest;
  for (const symbols::ElfFile* file : {object->files().binary, object->files().debug})
    if (struct stat status{}; file && stat(file->path().c_str(), &status) == 0)
      oldest = std::min(oldest.value_or(modified(status)), modified(status));
  return oldest;
}

// What one path holds. `tried` says why, if it is missing for a less plain reason than absence.
File read_candidate(const std::string& path, Bytes md5, std::optional<Time> built) {
  File file{.tried = {path}};
  const FileDescriptor fd = open_regular_file(path);
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) {
    if (errno != ENOENT && errno != ENOTDIR)
      file.tried[0] += fmt::format(" ({})", errno == EINVAL ? "not a file" : std::strerror(errno));
    return file;
  }
  if (static_cast<u64>(status.st_size) > Finder::kMostBytes) {
    file.tried[0] += fmt::format(" (larger than {} MiB)", Finder::kMostBytes >> 20);
    return file;
  }
  // Files under /proc claim to be empty, and some of them never end.
  std::optional<std::string> bytes = status.st_size ? read_regular_file(path) : "";
  if (!bytes) return file;
  if (!md5.empty())
    file.state = std::ranges::equal(md5_of(*bytes), md5) ? State::kSame : State::kDifferent;
  else
    file.state = built && modified(status) > *built ? State::kNewer : State::kUnchecked;
  file.path = path;
  file.text = Text(std::move(*bytes));
  return file;
}

File read_packed(const symbols::Search& search, const std::string& path, Bytes md5) {
  for (const bool is_newer : {false, true}) {
    const std::optional<MappedMemory> member = search.read_packed(packed_name(path, is_newer));
    if (!member || member->bytes().size() > Finder::kMostBytes) continue;
    const std::string_view bytes = as_text(member->bytes());
    const State state =
        !md5.empty() ? (std::ranges::equal(md5_of(bytes), md5) ? State::kSame : State::kDifferent)
                     : (is_newer ? State::kNewer : State::kUnchecked);
    return {state, path, path, {"the archive"}, Text(std::string(bytes))};
  }
  return {};
}

}  // namespace

std::string packed_name(std::string_view path, bool is_newer) {
  return archive::member_name(is_newer ? "newer-sources" : "sources", path);
}

std::string File::problem() const {
  if (state == State::kNewer)
    return printable(path + " is newer than the binary, so its lines may have moved");
  if (state == State::kDifferent)
    return printable(path + " differs from the file that was compiled");
  if (found()) return "";
  std::string words = std::string(base_name(recorded_path)) + " was not found; tried ";
  for (const std::string& place : tried) words.append(&place == tried.data() ? "" : ", ") += place;
  return printable(words);
}

const File& Finder::find(const symbols::Object& object, const symbols::dwarf::SourceFile& file) {
  return find(&object, file.path(), file.md5);
}

const File& Finder::find(const symbols::Object* object, u64 address, std::string_view shown_path) {
  std::vector<symbols::dwarf::SourceFrame> frames;
  if (object) object->frames_at(address, frames);
  for (const symbols::dwarf::SourceFrame& frame : frames)
    if (frame.file && printable(frame.file->path()) == shown_path)
      return find(*object, *frame.file);
  return find(object, std::string(shown_path), Bytes());
}

const File& Finder::find(const symbols::Object* object, const std::string& path, Bytes md5) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] =
      files_.try_emplace({object, normal_path(path), std::string(as_text(md5))});
  File& best = entry->second;
  if (!is_new) return best;

  if (object) best = read_packed(object->search(), path, md5);
  if (best.state <= State::kNewer) return best;

  const std::optional<Time> built = build_time(object);
  std::vector<std::string> tried;
  bool named_by_user = false;
  for (const Search::Candidate& candidate :
       search_.candidates(path, object ? directory_name(object->identity().path) : "")) {
    File file = read_candidate(candidate.path, md5, built);
    tried.push_back(file.tried[0]);
    if (!file.found()) continue;
    // Without a checksum, a time is too weak to prefer a shorter tail of the path to a longer one.
    if (file.state == State::kSame || !named_by_user) {
      if (file.state < best.state || candidate.named_by_user) best = std::move(file);
      named_by_user = candidate.named_by_user;
    }
    if (best.state <= State::kUnchecked) break;
  }
  if (object && object->files().debug && best.state > State::kUnchecked) {
    const auto download =
        symbols::debuginfod::fetch_source(object->files().debug->build_id(), path);
    if (!download.failure.empty()) tried.push_back(download.failure);
    if (File file = read_candidate(download.path, md5, {}); file.state < best.state)
      best = std::move(file);
  }
  best.recorded_path = path;
  best.tried = std::move(tried);
  return best;
}

OwnCode::OwnCode(const std::vector<std::string>& folders, Search search)
    : search_(std::move(search)) {
  for (const std::string& folder : folders) {
    std::error_code error;
    // "." must not claim the relative paths of every library that was built with a prefix map.
    for (const std::string& spelling :
         {normal_path(folder), real_path(folder),
          normal_path(std::filesystem::absolute(folder, error).native())})
      if (!spelling.empty()) folders_.push_back(spelling);
  }
}

bool OwnCode::holds(const std::string& recorded_path) const {
  const auto is_inside = [this](const std::string& path) {
    return std::ranges::any_of(folders_,
                               [&](const auto& folder) { return is_under(path, folder); });
  };
  if (is_inside(normal_path(recorded_path))) return true;
  for (const Search::Candidate& candidate : search_.candidates(recorded_path, ""))
    if (std::error_code error; std::filesystem::exists(candidate.path, error))
      return is_inside(real_path(candidate.path));
  return false;
}

}  // namespace bt::source
