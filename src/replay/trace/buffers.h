#pragma once

#include <optional>

#include "formats/perfdata/intel_pt.h"
#include "formats/perfdata/record.h"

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

// An AUX record that says that the buffer was full: data is missing after `offset`.
struct BufferLoss {
  u64 offset = 0;
  i32 tid = -1;
  i32 cpu = -1;

  static std::optional<BufferLoss> parse(const perfdata::Record& record);
};

}  // namespace bt::trace
