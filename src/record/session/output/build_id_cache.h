#pragma once

#include <string>
#include <vector>

#include "binary/symbols/elf_file.h"

namespace bt::record {

// Empty if the file is unreadable, not ELF, or has none.
BuildId build_id_of_file(const std::string& path);

// Changes perf's build-id cache. An entry is the folder ROOT/PATH/ID, and a link to it at
// ROOT/.build-id/I/D, with the id cut after two digits.
class BuildIdCache {
 public:
  struct Entry {
    std::string id;
    std::string path;
  };

  // $PERF_BUILDID_DIR, or ~/.debug.
  BuildIdCache();

  // `kind` names the file within the entry: elf, debug, vdso or kallsyms.
  bool has(const BuildId& id, std::string_view kind) const;
  // Stores a copy, which unlike a hard link survives a rewrite of the original. `path` is absolute,
  // or a name in brackets.
  void add(const BuildId& id, const std::string& path, std::string_view kind, Bytes content) const;
  // If the entry holds other code than the binary with its id, sets that aside for the recordings
  // that are older than the binary, and stores the binary.
  void replace_false_twin(const symbols::ElfFile& binary, const BuildId& id) const;
  std::vector<Entry> list() const;
  void remove(const Entry& entry) const;

 private:
  std::string link_of(const std::string& id) const;

  std::string root_;
};

}  // namespace bt::record
