#pragma once

#include "binary/symbols/elf_file.h"
#include "binary/symbols/search.h"

// A recording names an object by a path, and perhaps a build id. By now that path may hold another
// build, or nothing, and code, symbols and DWARF may lie in three files. So a list of places is
// tried in order (docs/symbols.md) until each role is filled.
//
// A name from the wrong file looks as good as the right one, so a file is used only if it can be
// tied to the one that ran: by its build id, or failing that by its inode and time, or its layout.
// Each place that was tried, and the reason for a refusal, is kept for `doctor`.
namespace bt::symbols {

// The files that belong to one object. One file can fill several roles.
struct ObjectFiles {
  const ElfFile* binary = nullptr;   // has the code
  const ElfFile* debug = nullptr;    // has DWARF
  const ElfFile* symbols = nullptr;  // has .symtab
  std::vector<std::unique_ptr<ElfFile>> owned;

  std::vector<std::string> tried;
  // Why a file that was there has not been used; empty if that did not happen.
  std::string refusal;
  // The same for one that has the build id, but not the code, of the one that is used.
  std::string false_twin;

  const ElfFile* any() const { return binary ? binary : debug ? debug : symbols; }
};

// Never returns a file whose build id differs from `id`, the recorded one.
ObjectFiles find_object_files(const ObjectIdentity& identity, const BuildId& id,
                              const Search& search);

// The file that dwz moved shared entries to; null if `debug` names none or it is missing.
std::unique_ptr<ElfFile> find_supplement(const ElfFile& debug, const ObjectIdentity& identity,
                                         const Search& search);

// Null unless the recording came in an archive that has this member.
std::unique_ptr<ElfFile> open_packed(const std::string& name, const Search& search);

// The folders of perf's build-id cache that may belong to `id`.
std::vector<std::string> cache_folders(const BuildId& id, const Search& search);

// When a binary gives way to one with its build id and other code, the cache keeps it under this
// name, followed by the time at which that one was made.
inline constexpr std::string_view kSupersededPrefix = "elf.until-";

// Whether a file is the one that ran, where no build id can settle it.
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
