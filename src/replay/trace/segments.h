#pragma once

#include <optional>

#include "formats/perfdata/intel_pt.h"
#include "formats/perfdata/record.h"
#include "replay/trace/block_cache.h"

// What Intel PT and BTS have in common when they come in AUXTRACE records.
namespace bt::trace {

// An AUXTRACE_INFO record. The two formats share their first five words.
struct BufferSettings {
  static constexpr u32 kBtsType = 2;

  const perfdata::Event* event = nullptr;
  u32 type = 0;
  std::vector<u64> words;

  // Empty for another kind of trace. Throws Error if it is damaged.
  static std::optional<BufferSettings> parse(const perfdata::Header& header,
                                             const perfdata::Record& info);

  u64 operator[](perfdata::intel_pt::Setting index) const {
    return index < words.size() ? words[index] : 0;
  }
  bool takes_snapshots() const;
  // For a value of the time stamp counter; 0 if unknown.
  u64 time_at(u64 counter) const;
};

// An AUXTRACE record.
struct BufferPiece {
  Bytes bytes;
  u64 offset = 0;
  u64 reference = 0;  // the time stamp counter when the recorder took it
  u32 buffer = 0;
  i32 tid = -1;
  i32 cpu = -1;

  static BufferPiece parse(const perfdata::Record& record);
};

// A snapshot's offset is a position in a ring that may have gone round any number of times, so only
// its bytes can tell how many at the start of `later` repeat the end of `earlier`.
size_t repeated_bytes(Bytes earlier, Bytes later);

// An AUX record that says that the buffer was full: data is missing after `offset`.
struct BufferLoss {
  u64 offset = 0;
  i32 tid = -1;
  i32 cpu = -1;

  static std::optional<BufferLoss> parse(const perfdata::Record& record);
};

// A trace in some format, cut into parts that can be decoded in any order and at the same time.
class Segments {
 public:
  struct Extent {
    u64 time = 0;
    size_t size = 0;  // roughly, in branches
  };

  // Is told of bytes that will not be needed for a while.
  using HaveRead = std::function<void(size_t bytes)>;

  virtual ~Segments() = default;
  virtual bool has_clock() const { return false; }
  // Gets every record. Returns whether it keeps pointers into this one.
  virtual bool note(const perfdata::Record& record) = 0;
  // Once all records are noted. In order of time, and for each thread in its own order.
  virtual std::vector<Extent> cut(const HaveRead& have_read) = 0;
  // Appends to an empty path.
  virtual void decode(size_t index, BlockCache& blocks, Path& path) const = 0;
};

// From pt/, or from without_libipt.cpp, which throws Error.
std::unique_ptr<Segments> make_pt_segments(const perfdata::Header& header, BufferSettings settings);

}  // namespace bt::trace
