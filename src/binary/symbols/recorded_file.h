#pragma once

#include "binary/symbols/elf_file.h"
#include "binary/symbols/search.h"

// Whether a file is the one that ran, where no build id can settle it.
namespace bt::symbols {

// The file at `path` has the inode that was mapped. False if the recording does not give one.
bool has_recorded_inode(const std::string& path, const ObjectIdentity& identity);

// For a file on the recorded machine: another has taken its place, or it was written to since.
bool changed_since_recording(const std::string& path, const ObjectIdentity& identity,
                             const Search& search);

// A recorder reads build ids from their paths at its end. If the file was replaced before that,
// the id is that of a file which did not run.
bool replaced_while_recording(const std::string& path, const ObjectIdentity& identity,
                              const Search& search);

// Whether loading the file would have made the object's first executable mapping.
bool fits_mapping(const ElfFile& file, const ObjectIdentity& identity);

}  // namespace bt::symbols
