#pragma once

#include <map>
#include <mutex>

#include "binary/source/search.h"
#include "binary/source/text.h"

namespace bt::symbols {
class Object;
namespace dwarf {
struct SourceFile;
}
}  // namespace bt::symbols

namespace bt::source {

// The outcome of looking for one source file. Its paths are raw: pass them through printable().
struct File {
  // From best to worst.
  enum class State : u8 {
    kSame,       // its checksum is the one that the compiler recorded
    kUnchecked,  // no checksum, and not modified after the binary
    kNewer,      // no checksum, and modified after the binary
    kDifferent,  // another checksum
    kMissing,
  };

  State state = State::kMissing;
  std::string recorded_path;
  std::string path;  // where it was found
  std::vector<std::string> tried;
  Text text;

  bool found() const { return state != State::kMissing; }
  // A printable sentence if it is missing or may not be what was compiled; else empty.
  std::string problem() const;
};

// Where an archive keeps a file. Its folder says whether it was newer than the binary.
std::string packed_name(std::string_view path, bool is_newer);

// Finds and reads each file once. Any thread may use it, and its files live as long as it does.
class Finder {
 public:
  static constexpr size_t kMostBytes = size_t{256} << 20;

  explicit Finder(Search search) : search_(std::move(search)) {}

  const File& find(const symbols::Object& object, const symbols::dwarf::SourceFile& file);
  // For a frame of a profile: `address` is its place's (less 1 for a return address) and
  // `shown_path` its path. `object` may be null.
  const File& find(const symbols::Object* object, u64 address, std::string_view shown_path);

 private:
  const File& find(const symbols::Object* object, const std::string& path, Bytes md5);

  const Search search_;
  std::mutex mutex_;
  std::map<std::tuple<const symbols::Object*, std::string, std::string>, File> files_;
};

// Tells the user's own source files from those of libraries.
class OwnCode {
 public:
  // Each folder, or single file, is as the compiler saw it, or as it is now.
  OwnCode(const std::vector<std::string>& folders, Search search);

  bool holds(const std::string& recorded_path) const;

 private:
  std::vector<std::string> folders_;  // normal paths, in each of their spellings
  Search search_;
};

}  // namespace bt::source
