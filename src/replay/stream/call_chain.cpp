#include "replay/stream/call_chain.h"

namespace bt::stream {
namespace {

using perfdata::CpuMode;
using unwind::StackEnd;

// A signal frame can lead back to itself.
constexpr size_t kMaxUnwoundFrames = 16384;
constexpr size_t kDefaultRecordedFrames = 127;  // kernel.perf_event_max_stack

CpuMode mode_of_marker(u64 marker) {
  switch (marker) {
    case perfdata::context::kKernel:
      return CpuMode::kKernel;
    case perfdata::context::kUser:
      return CpuMode::kUser;
    case perfdata::context::kHypervisor:
      return CpuMode::kHypervisor;
    case perfdata::context::kGuestKernel:
      return CpuMode::kGuestKernel;
    case perfdata::context::kGuestUser:
      return CpuMode::kGuestUser;
    default:
      return CpuMode::kUnknown;
  }
}

void add_deferred(std::span<const u64> addresses, std::vector<ChainFrame>& frames) {
  const size_t first = frames.size();
  for (const u64 address : addresses)
    if (address < perfdata::context::kLowest)
      frames.push_back({address, CpuMode::kUser, frames.size() > first});
}

// False if it ends where frames were deferred that never came.
bool add_recorded(const Item& item, const perfdata::Sample& sample,
                  std::vector<ChainFrame>& frames) {
  CpuMode mode = sample.cpu_mode();
  bool starts_context = true;
  for (size_t i = 0; i < sample.call_chain.size(); ++i) {
    const u64 address = sample.call_chain[i];
    if (address < perfdata::context::kLowest) {
      frames.push_back({address, mode, !starts_context});
      starts_context = false;
    } else if (mode_of_marker(address) != CpuMode::kUnknown) {
      mode = mode_of_marker(address);
      starts_context = true;
    } else if (address == perfdata::context::kUserDeferred) {
      // What follows is a cookie, not an address.
      if (item.deferred_frames) add_deferred(*item.deferred_frames, frames);
      if (frames.empty()) frames.push_back({sample.ip, sample.cpu_mode()});
      return item.deferred_frames;
    }
  }
  return true;
}

bool is_user(const ChainFrame& frame) { return frame.mode == CpuMode::kUser; }

StackEnd take_mark(std::vector<ChainFrame>& frames) {
  const auto end = frames.empty() ? std::nullopt : unwind::end_marked_by(frames.back().address);
  if (end) frames.pop_back();
  return end.value_or(StackEnd::kWhole);
}

}  // namespace

CallChainReader::CallChainReader(const Recording& recording, size_t most_frames,
                                 HardwareLeaf hardware_leaf)
    : unwinder_(recording.machine().objects().search().machine()),
      most_frames_(most_frames),
      hardware_leaf_(hardware_leaf) {}

void CallChainReader::read(const Item& item, const perfdata::Sample& sample,
                           CallChain& chain) const {
  chain.frames.clear();
  chain.scratch.clear();
  const bool is_joined = add_recorded(item, sample, chain.frames);
  const perfdata::Attr& attr = item.record.event->attr;
  const size_t most_recorded =
      attr.sample_max_stack ? attr.sample_max_stack : kDefaultRecordedFrames;
  const bool is_full =
      chain.frames.size() == most_recorded && !attr.is(perfdata::AttrFlag::kDeferCallchain);
  chain.end = !is_joined ? StackEnd::kNeverCame : is_full ? StackEnd::kTooDeep : StackEnd::kWhole;
  if (unwind::has_unwound_chains(attr))
    chain.end = take_mark(chain.frames);
  else if (attr.has_branch_call_stack() && !sample.branches.empty())
    add_hardware_calls(item, sample, chain);
  else if (attr.has_copied_stack() && std::ranges::none_of(chain.frames, is_user))
    add_unwound(item, sample, chain);
  else if (attr.has_link_register())
    add_caller_of_leaf(item, sample, chain);
  if (attr.is_exact_count())
    for (ChainFrame& frame : chain.frames) frame.was_unwound = true;
  if (chain.frames.size() < most_frames_) return;
  chain.frames.resize(most_frames_);
  chain.end = StackEnd::kWhole;  // the user asked for no more
}

void CallChainReader::add_hardware_calls(const Item& item, const perfdata::Sample& sample,
                                         CallChain& chain) const {
  const auto first_user = std::ranges::find_if(chain.frames, is_user);
  u64 leaf = sample.branches[0].to;
  if (hardware_leaf_ == HardwareLeaf::kSampledAddress) {
    if (first_user != chain.frames.end()) leaf = first_user->address;
    if (sample.cpu_mode() == CpuMode::kUser) leaf = sample.ip;
  }
  chain.frames.erase(first_user, chain.frames.end());
  chain.end = StackEnd::kWhole;
  chain.frames.push_back({leaf, CpuMode::kUser});
  for (size_t i = 0; i < sample.branches.size(); ++i)
    if (const u64 call = sample.branches[i].from) chain.frames.push_back({call, CpuMode::kUser});
  for (const StitchedCall* call = item.stitched.get(); call; call = call->caller.get())
    chain.frames.push_back({call->from, CpuMode::kUser});
}

void CallChainReader::add_caller_of_leaf(const Item& item, const perfdata::Sample& sample,
                                         CallChain& chain) const {
  const auto leaf = std::ranges::find_if(chain.frames, is_user);
  if (leaf == chain.frames.end()) return;
  const auto caller = unwinder_.caller_in_link_register(sample, item.thread.user, leaf->address);
  // Rules can lag behind a prologue, and then the walk has found that caller too.
  if (caller && (leaf + 1 == chain.frames.end() || leaf[1].address != *caller))
    chain.frames.insert(leaf + 1, {*caller, CpuMode::kUser, true, true});
}

void CallChainReader::add_unwound(const Item& item, const perfdata::Sample& sample,
                                  CallChain& chain) const {
  const size_t most = std::min(most_frames_, kMaxUnwoundFrames);
  chain.end = unwinder_.unwind(sample, item.thread.user, most, chain.scratch);
  for (const unwind::UnwoundFrame& frame : chain.scratch)
    chain.frames.push_back({frame.address, CpuMode::kUser, frame.is_return_address, true});
}

}  // namespace bt::stream
