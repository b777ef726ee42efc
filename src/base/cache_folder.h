#pragma once

#include <optional>
#include <string>

#include "base/file.h"

namespace bt {

// Files that can be made again, under $XDG_CACHE_HOME/backtrail. Any number of processes may use
// the folder at once. Nothing here fails: what cannot be read is absent, and what cannot be written
// is not kept.
class CacheFolder {
 public:
  // Past `most_bytes`, the files that were used longest ago go.
  CacheFolder(std::string_view name, u64 most_bytes);

  // Nothing if the file is absent, damaged, or was written with another `stamp`.
  std::optional<std::string> read(const std::string& name, std::string_view stamp) const;
  // The same question, without reading or checking the contents.
  bool has(const std::string& name, std::string_view stamp) const;
  void write(const std::string& name, std::string_view stamp, std::string_view contents) const;

 private:
  bool is_own() const;
  std::optional<MappedMemory> open(const std::string& name, std::string_view stamp) const;
  void shrink() const;

  std::string path_;  // empty if the user has no such folder
  u64 most_bytes_;
};

// Changes whenever the file is replaced or written to. Empty if there is no such file.
std::string stamp_of_file(const std::string& path);

}  // namespace bt
