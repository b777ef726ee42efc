#pragma once

#include "formats/perfdata/record.h"
#include "replay/trace/block_cache.h"
#include "replay/trace/buffers.h"

namespace bt::trace {

// A trace in some format, cut into parts that can be decoded in any order and at the same time.
class Segments {
 public:
  struct Extent {
    u64 time = 0;
    size_t size = 0;  // roughly, in branches
  };

  virtual ~Segments() = default;
  virtual bool has_clock() const { return false; }
  // Gets every record. Returns whether it keeps pointers into this one.
  virtual bool note(const perfdata::Record& record) = 0;
  // Once all records are noted. In order of time, and for each thread in its own order.
  virtual std::vector<Extent> cut() = 0;
  // Appends to an empty path.
  virtual void decode(size_t index, BlockCache& blocks, Path& path) const = 0;
};

// From pt/, or from without_libipt.cpp, which throws Error.
std::unique_ptr<Segments> make_pt_segments(const perfdata::Header& header, BufferSettings settings);

}  // namespace bt::trace
