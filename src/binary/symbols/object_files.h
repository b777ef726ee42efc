#pragma once

#include "binary/symbols/elf_file.h"
#include "binary/symbols/search.h"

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

}  // namespace bt::symbols
