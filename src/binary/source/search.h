#pragma once

#include <string>
#include <vector>

namespace bt::source {

// Where sources are, if they are not where they were compiled.
struct Search {
  struct Prefix {
    std::string from;
    std::string to;
  };

  std::vector<std::string> directories;
  std::vector<Prefix> prefixes;
  std::string symfs;

  struct Candidate {
    std::string path;
    bool named_by_user = false;
  };
  // The places where a file may be, in the order to try them. A relative path may be relative to
  // `binary_directory`.
  std::vector<Candidate> candidates(std::string_view path, std::string_view binary_directory) const;
};

}  // namespace bt::source
