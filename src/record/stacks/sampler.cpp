#include "record/stacks/sampler.h"

#include <linux/perf_event.h>

#include <algorithm>

#include "base/error.h"
#include "record/stacks/step_check.h"

namespace bt::record {
namespace {

using machine::Transfer;

constexpr size_t kDefaultMostFrames = 127;
constexpr int kBranchTypeShift = 20;
constexpr std::chrono::seconds kCodeVersionLife{1};
// A record's size has 16 bits. The rest of a sample takes less than the difference.
constexpr size_t kRoomForBranchesAndStack = 65000;

struct BranchKind {
  Transfer transfer;
  u64 filters;  // those that select it, beside "any"
  u64 type;
};

constexpr BranchKind kBranchKinds[] = {
    {Transfer::kConditional, PERF_SAMPLE_BRANCH_COND, PERF_BR_COND},
    {Transfer::kJump, 0, PERF_BR_UNCOND},
    {Transfer::kIndirectJump, PERF_SAMPLE_BRANCH_IND_JUMP, PERF_BR_IND},
    {Transfer::kCall, PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_CALL, PERF_BR_CALL},
    {Transfer::kIndirectCall, PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_IND_CALL,
     PERF_BR_IND_CALL},
    {Transfer::kReturn, PERF_SAMPLE_BRANCH_ANY_RETURN, PERF_BR_RET},
};

u64 type_of(Transfer transfer) {
  return std::ranges::find(kBranchKinds, transfer, &BranchKind::transfer)->type;
}

// The kernel restarts a restartable sequence that a signal has interrupted. See linux/rseq.h.
bool is_in_restartable_sequence(pid_t thread, const RseqArea& area, u64 ip) {
  const auto word = [&](u64 address) { return read_thread_word(thread, address).value_or(0); };
  return area.sequence && ip - word(area.sequence + 8) < word(area.sequence + 16);
}

}  // namespace

BranchSelection select_branches(u64 filter, size_t depth) {
  BranchSelection selection{depth};
  u64 unserved = branch_kinds(filter);
  for (const BranchKind& kind : kBranchKinds) {
    const u64 selecting = kind.filters | PERF_SAMPLE_BRANCH_ANY;
    if (filter & selecting) selection.transfers |= 1U << static_cast<int>(kind.transfer);
    unserved &= ~selecting;
  }
  if (unserved) fail("the branch filters abort_tx, in_tx, no_tx and stack need branch hardware");
  return selection;
}

Sampler::Sampler(const SamplerSettings& settings, SampleQueue& queue, StackStatistics& statistics)
    : look_ahead_(settings.selection),
      attr_(settings.attr),
      selection_(settings.selection),
      check_(settings.check),
      mapping_activity_(settings.mapping_activity),
      queue_(queue),
      statistics_(statistics) {}

void Sampler::sample(const SampledThread& thread) {
  const ThreadState& state = thread.state;
  update_code_version(thread.memory);
  memory_.reset(thread.memory, thread.thread);
  const Path standing{.registers = state.registers, .ending = Ending::kUnsupportedState};
  const auto fetch_vectors = [&](VectorState& out) {
    return read_vector_state(thread.thread, out);
  };
  const Path& path =
      can_look_ahead(thread) ? look_ahead_.run(state.registers, memory_, fetch_vectors) : standing;

  branches_.clear();
  const bool saves_types = attr_.branch_sample_type & perfdata::branch_filter::kTypeSave;
  for (auto branch = path.branches.rbegin(); branch != path.branches.rend(); ++branch) {
    branches_.push_back({branch->from, branch->to,
                         saves_types ? type_of(branch->transfer) << kBranchTypeShift : 0});
  }
  call_chain_.clear();
  registers_.clear();
  stack_.clear();
  if (state.is_64_bit() && attr_.has_copied_stack())
    copy_stack(path, state);
  else if (state.is_64_bit() && attr_.has_call_chain())
    walk_frames(path);

  if (check_ && path.instructions) {
    const Verdict verdict = check_by_stepping(thread, path, selection_);
    statistics_.confirmed += verdict == Verdict::kConfirmed;
    statistics_.refuted += verdict == Verdict::kRefuted;
    if (verdict != Verdict::kConfirmed) return;
  }
  ++statistics_.endings[path.ending];
  queue_.push(thread.process, thread.thread,
              {.ip = path.registers.ip,
               .period = attr_.sample_period,
               .call_chain = call_chain_,
               .branches = branches_,
               .user_registers = registers_,
               .user_stack = stack_});
}

// Versions also expire, which bounds the harm of a change that no record tells of.
void Sampler::update_code_version(ProcessMemory& memory) {
  if (!mapping_activity_) return;
  const auto now = std::chrono::steady_clock::now();
  const u64 activity = mapping_activity_();
  if (std::exchange(last_activity_, activity) != activity ||
      now - last_change_ > kCodeVersionLife) {
    oldest_valid_code_version_ = newest_code_version_ + 1;
    last_change_ = now;
  }
  if (memory.code_version() < oldest_valid_code_version_)
    memory.set_code_version(++newest_code_version_);
}

bool Sampler::can_look_ahead(const SampledThread& thread) {
  const ThreadState& state = thread.state;
  // A system call may be restarted, and a thread that steps itself traps at once.
  if (!state.is_64_bit() || state.system_call >= 0 || state.registers.flags & cpu_flag::kTrap)
    return false;
  if (is_in_restartable_sequence(thread.thread, thread.rseq, state.registers.ip)) return false;
  memory_.forbid(thread.rseq.address, thread.rseq.size);
  return true;
}

// A path often ends at a function's first instruction, where frame pointers would skip the caller.
// Calls made during the look-ahead are known exactly, so frame pointers give only the older ones.
void Sampler::walk_frames(const Path& path) {
  const size_t most = 1 + (attr_.sample_max_stack ? attr_.sample_max_stack : kDefaultMostFrames);
  call_chain_ = {perfdata::context::kUser, path.registers.ip};
  u64 frame = path.registers.general[kRbp];
  u64 lowest = path.registers.general[kRsp];
  for (auto call = path.open_calls.rbegin(); call != path.open_calls.rend(); ++call) {
    if (memory_.read_word(call->slot) != call->return_address) continue;
    call_chain_.push_back(call->return_address);
    frame = call->frame_pointer;
    lowest = call->slot;
  }
  while (call_chain_.size() < most && frame >= lowest && frame % 8 == 0) {
    const auto next = memory_.read_word(frame);
    const auto return_address = memory_.read_word(frame + 8);
    if (!next || !return_address || !memory_.is_code(*return_address)) break;
    call_chain_.push_back(*return_address);
    lowest = frame + 16;
    frame = *next;
  }
  const size_t room = (kRoomForBranchesAndStack - branches_.size() * sizeof branches_[0]) / 8;
  call_chain_.resize(std::min({call_chain_.size(), most, room}));
}

void Sampler::copy_stack(const Path& path, const ThreadState& state) {
  const auto& general = path.registers.general;
  // In the order of the kernel's asm/perf_regs.h.
  registers_ = {general[kRax],     general[kRbx],        general[kRcx],      general[kRdx],
                general[kRsi],     general[kRdi],        general[kRbp],      general[kRsp],
                path.registers.ip, path.registers.flags, state.code_segment, state.stack_segment};
  registers_.insert(registers_.end(), general.begin() + kR8, general.end());

  stack_.resize(std::min<size_t>(
      attr_.sample_stack_user, kRoomForBranchesAndStack - branches_.size() * sizeof branches_[0]));
  for (size_t size = 0; size < stack_.size();) {
    const u64 address = general[kRsp] + size;
    const size_t part = std::min(stack_.size() - size, kPageSize - address % kPageSize);
    if (!memory_.read(address, std::span(stack_).subspan(size, part))) return stack_.resize(size);
    size += part;
  }
}

}  // namespace bt::record
