#pragma once

#include "formats/perfdata/reader.h"

namespace bt::perfdata {

// What a recording holds, or admits to, that may change the meaning of its samples and that no
// figure takes into account. docs/perf-compatibility.md lists what is understood.
class Omissions {
 public:
  struct Omission {
    std::string problem;
    std::string cure;
  };

  // Any record but a sample. Throws Error if it is damaged.
  void note(const Record& record);
  // Once all records are read.
  std::vector<Omission> list(const Reader& reader) const;

 private:
  u64 cut_mapping_lists_ = 0;
  u64 partial_trace_pieces_ = 0;
};

}  // namespace bt::perfdata
