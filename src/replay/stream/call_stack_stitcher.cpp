#include "replay/stream/call_stack_stitcher.h"

#include "base/error.h"
#include "base/text.h"
#include "formats/perfdata/header.h"

namespace bt::stream {
namespace {

constexpr u32 kMaxStitchedCalls = 4096;

u64 read_ring_size(const perfdata::Header& header) try {
  ByteReader in = header.feature(perfdata::Feature::kCpuPmuCaps);
  for (u32 count = in.done() ? 0 : in.read<u32>(); count > 0; --count) {
    const std::string_view name = perfdata::read_feature_string(in);
    const std::string_view value = perfdata::read_feature_string(in);
    if (name == "branches") return parse_unsigned(value).value_or(0);
  }
  return 0;
} catch (const Error&) {
  return 0;
}

}  // namespace

CallStackStitcher::CallStackStitcher(const perfdata::Header& header)
    : ring_size_(read_ring_size(header)) {}

std::shared_ptr<const StitchedCall> CallStackStitcher::stitch(i32 tid,
                                                              const perfdata::BranchStack& stack) {
  if (stack.empty() || stack.hardware_index() == perfdata::BranchStack::kNoIndex) return nullptr;
  Previous now{{}, stack.hardware_index()};
  for (size_t i = 0; i < stack.size(); ++i) now.calls.push_back(stack[i]);
  const Previous& before = previous_[tid];

  // Where the recording does not give the ring's size, only a full ring tells it.
  const u64 depth = std::max(stack.size(), before.calls.size());
  const u64 ring = ring_size_ ? ring_size_ : depth >= 8 && std::has_single_bit(depth) ? depth : 0;
  if (ring >= stack.size() && now.top_slot < ring && before.top_slot < ring) {
    const size_t outermost = stack.size() - 1;
    const u64 shared = (before.top_slot + ring + outermost - now.top_slot) % ring;
    if (shared < before.calls.size() && before.calls[shared].from == stack[outermost].from &&
        before.calls[shared].to == stack[outermost].to) {
      now.beyond = before.beyond;
      for (size_t i = before.calls.size() - 1; i > shared; --i) {
        const u32 known = now.beyond ? now.beyond->depth : 0;
        now.beyond = std::make_shared<StitchedCall>(
            StitchedCall{before.calls[i].from, known + 1, now.beyond});
      }
      if (now.beyond && now.beyond->depth > kMaxStitchedCalls) now.beyond.reset();
    }
  }
  return (previous_[tid] = std::move(now)).beyond;
}

}  // namespace bt::stream
