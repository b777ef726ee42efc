#pragma once

#include <memory>

#include "binary/symbols/dwarf/unit_list.h"
#include "binary/symbols/elf_file.h"

namespace bt::symbols::dwarf {

// Where the entries of a program built with -gsplit-dwarf may be.
struct SplitSearch {
  std::vector<std::string> packages;     // .dwp files
  std::vector<std::string> directories;  // for .dwo files that moved with the program
  std::string root;                      // put before the recorded paths
  std::function<std::unique_ptr<ElfFile>(const std::string& role)> open_packed;  // may be empty
};

// The entries that a skeleton unit stands for.
struct SplitUnit {
  std::unique_ptr<ElfFile> file;
  std::unique_ptr<UnitList> list;
  const Unit* unit = nullptr;  // null if it was not found
};

class SplitUnits {
 public:
  explicit SplitUnits(SplitSearch search) : search_(std::move(search)) {}

  SplitUnit find(const Unit& skeleton) const;
  // Null unless one has been opened.
  const ElfFile* package() const {
    return package_.if_made() ? package_.if_made()->file.get() : nullptr;
  }

  // What an archive calls these files.
  static constexpr const char* kPackageRole = "dwp";
  static std::string role_of(const Unit& skeleton);

 private:
  struct Package {
    std::unique_ptr<ElfFile> file;
    Sections sections;
  };

  // An empty path stands for the archive.
  std::unique_ptr<ElfFile> open(const std::string& path, const std::string& role) const;

  SplitSearch search_;
  Lazy<Package> package_;
};

}  // namespace bt::symbols::dwarf
