#pragma once

#include "replay/stream/recording.h"
#include "replay/unwind/unwinder.h"

namespace bt::stream {

struct ChainFrame {
  u64 address = 0;
  perfdata::CpuMode mode = perfdata::CpuMode::kUnknown;
  // The call is just before it, and may be in another line or even another function.
  bool is_return_address = false;
  bool was_unwound = false;
};

struct CallChain {
  std::vector<ChainFrame> frames;  // innermost first
  unwind::StackEnd end = unwind::StackEnd::kWhole;
  std::vector<unwind::UnwoundFrame> scratch;  // empty unless it was unwound
};

// Makes one call chain of whichever kind a sample holds: return addresses, a stack copy, or the
// hardware's call stack. Serves all threads.
class CallChainReader {
 public:
  // The hardware's stack knows where the innermost function was entered, not how far it got.
  enum class HardwareLeaf { kSampledAddress, kFunctionEntry };

  CallChainReader(const Recording& recording, size_t most_frames, HardwareLeaf hardware_leaf);

  void read(const Item& item, const perfdata::Sample& sample, CallChain& chain) const;

 private:
  void add_hardware_calls(const Item& item, const perfdata::Sample& sample, CallChain& chain) const;
  void add_caller_of_leaf(const Item& item, const perfdata::Sample& sample, CallChain& chain) const;
  void add_unwound(const Item& item, const perfdata::Sample& sample, CallChain& chain) const;

  unwind::Unwinder unwinder_;
  size_t most_frames_;
  HardwareLeaf hardware_leaf_;
};

}  // namespace bt::stream
