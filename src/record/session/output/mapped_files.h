#pragma once

#include <map>
#include <memory>

#include "base/file.h"
#include "binary/symbols/elf_file.h"
#include "formats/perfdata/record.h"

namespace bt::record {

// Keeps the program's binaries open from the moment that they are mapped. By the recording's end a
// path may lead to another file, or to none: it may have been replaced, or be under another root.
class MappedFiles {
 public:
  // Those that the records map.
  void hold(Bytes records, const perfdata::Header& header);
  // Null unless it is held, or can be reached now, and is the one with that id, if there is an id.
  std::unique_ptr<symbols::ElfFile> open(const std::string& path, const BuildId& id,
                                         i32 process) const;

 private:
  void hold(const perfdata::MmapRecord& mapping);
  std::vector<std::string> places_of(const std::string& path, i32 process) const;
  void hold_root_of(i32 process);

  std::map<std::pair<std::string, std::string>, FileDescriptor> files_;  // by path and build id
  std::map<std::pair<u64, u64>, FileDescriptor> roots_;                  // by device and inode
};

}  // namespace bt::record
