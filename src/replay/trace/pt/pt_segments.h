#pragma once

#include <map>

#include "base/parallel.h"
#include "replay/trace/pt/pt_plain.h"
#include "replay/trace/segments.h"

namespace bt::trace {

// The packets from one synchronization point to the next, which decode on their own.
struct PtSegment {
  std::vector<Bytes> parts;
  size_t header_size = 0;  // of the synchronization point; 0 if that is not whole
  Bytes next;              // starts with the following synchronization point; empty if none follows
  bool lossy = false;      // packets are missing after it
  bool headless = false;   // it stands for packets that follow no synchronization point
  Context context;         // at its start; the thread is known only in a trace of one thread
  u64 end_time = ~u64{0};
  u64 reference = 0;  // a counter value near its own, for the bits that packets lack
};

// A trace in Intel PT packets, with a buffer for each thread or for each CPU.
class PtSegments : public Segments {
 public:
  struct Processor {
    u16 family = 0;
    u8 model = 0;
    u8 stepping = 0;
    u8 mtc_frequency = 0;
    u8 nominal_ratio = 0;
    u32 tsc_to_crystal_numerator = 0;
    u32 tsc_to_crystal_denominator = 0;
  };

  PtSegments(const perfdata::Header& header, BufferSettings settings);

  bool has_clock() const override;
  bool note(const perfdata::Record& record) override;
  std::vector<Extent> cut(const HaveRead& have_read) override;
  void decode(size_t index, BlockCache& blocks, Path& path) const override;

  bool made_in_software() const { return made_in_software_; }
  const Processor& processor() const { return processor_; }
  // For `segment`, at a value of the time stamp counter; 0 if there is none.
  Context context_at(const PtSegment& segment, u64 counter) const;

 private:
  using Piece = BufferPiece;
  struct Switch {
    u64 time;
    i32 pid;
    i32 tid;
  };

  void note_switch(const perfdata::Record& record);
  void split_buffer(std::span<const Piece> pieces, const HaveRead& have_read);
  PtSegment& add_segment(const Piece& piece, u64 earliest, u64 counter);
  bool loses_data_after(const Piece& piece) const;

  BufferSettings settings_;
  bool made_in_software_ = false;
  Processor processor_;
  std::vector<PtSegment> segments_;
  std::map<u32, std::vector<Piece>> buffers_;
  std::map<i32, std::vector<Switch>> switches_;  // by CPU
  std::map<i32, std::vector<Switch>> starts_;    // by thread
  std::multimap<u64, BufferLoss> losses_;        // by offset in a buffer
  mutable PerThread<PlainDecoder> plain_;
};

// Appends the branches of one segment. libipt answers which way each branch went; the
// code is walked here, a cached block at a time. After a gap, it goes on at the next known address.
void decode_segment(const PtSegments& trace, const PtSegment& segment, BlockCache& blocks,
                    PlainDecoder& plain, Path& path);

}  // namespace bt::trace
