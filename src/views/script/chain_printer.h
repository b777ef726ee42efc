#pragma once

#include "profile/collect/address_cache.h"
#include "replay/stream/call_chain.h"
#include "views/script/speller.h"

namespace bt::script {

// Prints call chains, on one thread. A chain mostly ends as its thread's last one did, so that part
// is copied from the page.
class ChainPrinter {
 public:
  explicit ChainPrinter(Speller& speller) : speller_(speller) {}

  // Until the next call, all chains must go to one buffer, which only grows.
  void begin_page();
  // Announces the address of a sample that is soon to come.
  void expect(u64 address) { spellings_.expect(address); }
  void print(const process::ThreadView& thread, i32 tid, std::span<const stream::ChainFrame> frames,
             Fields fields, TextBuffer& out);

  // One frame, without its innermost inlined functions.
  void print_first(const process::ThreadView& thread, const stream::ChainFrame& frame,
                   size_t hidden, Fields fields, TextBuffer& out);

 private:
  struct PrintedFrame {
    stream::ChainFrame frame;
    size_t to_end;  // bytes from its first line to the chain's end
  };
  struct PrintedChain {
    std::tuple<u32, u32, Fields> circumstances;
    std::vector<PrintedFrame> frames;  // outermost first
    size_t end = 0;                    // in the page
  };

  const Spelling& spell(const process::ThreadView& thread, const stream::ChainFrame& frame,
                        Fields fields);

  Speller& speller_;
  profile::AddressCache<const Spelling*> spellings_;
  std::array<PrintedChain, 16> recent_;  // by thread
  std::vector<const Spelling*> new_frames_;
};

}  // namespace bt::script
