#pragma once

#include "binary/source/search.h"

namespace bt::source {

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
