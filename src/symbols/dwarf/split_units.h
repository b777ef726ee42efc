#pragma once

#include <memory>

#include "symbols/dwarf/unit_list.h"
#include "symbols/elf_file.h"

namespace bt::symbols::dwarf {

// Where the entries of a program built with -gsplit-dwarf may be.
struct SplitSearch {
  std::vector<std::string> packages;     // .dwp files
  std::vector<std::string> directories;  // for .dwo files that moved with the program
  std::string root;                      // put before the recorded paths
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

 private:
  struct Package {
    std::unique_ptr<ElfFile> file;
    Sections sections;
  };

  SplitSearch search_;
  Lazy<Package> package_;
};

}  // namespace bt::symbols::dwarf
