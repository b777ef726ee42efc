#include "replay/stream/trace_samples.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "formats/perfdata/intel_pt.h"

namespace bt::stream {
namespace {

using namespace perfdata;
using trace::Slice;
using View = TraceChoice::View;

constexpr u64 kInstructionsConfig = 1;
constexpr u64 kBranchesConfig = 4;
constexpr size_t kHistorySize = 32;
// Enough for shares to a tenth of a percent.
constexpr u64 kWantedSamples = 100'000;
constexpr u64 kInstructionsPerBranch = 8;  // roughly
constexpr size_t kBytesPerItem = 192;
constexpr size_t kBatchBytes = 1 << 20;

u64 pair_of(u32 low, u32 high) { return u64{high} << 32 | low; }

}  // namespace

// The samples of one slice.
class TraceSamples::Expansion {
 public:
  Expansion(const TraceSamples& plan, const Slice& slice, Batch& batch)
      : plan_(plan),
        itrace_(plan.itrace_),
        slice_(slice),
        blocks_(plan.trace_.blocks(slice.context)),
        batch_(batch),
        words_(batch.made_records),
        history_(slice.before),
        owed_(slice.instructions_owed),
        clock_ticked_(slice.clock_ticked) {}

  void run() {
    u64 position = slice_.start;
    u64 number = slice_.branch_number;
    u64 chosen = chosen_branch_from(number);
    for (const trace::Branch& branch : slice_.branches) {
      pass_instructions(branch.start_after(position), branch.instructions);
      position = branch.to;
      if (itrace_.selects(branch))
        add_sample(*plan_.branch_event_, branch.from, branch.to, 1).branch = &branch;
      if (itrace_.stack_size && is_edge(branch)) history_.push_back(slice_.edge_of(branch));
      if (number++ != chosen) continue;
      chosen = chosen_branch_from(number);
      if (is_edge(branch)) add_sample(*plan_.stack_event_, branch.to, 0, plan_.history_period_);
    }
    pass_instructions(position, slice_.instructions_after);
    if (slice_.gap && itrace_.errors) add_error(*slice_.gap);
  }

 private:
  // One of each period's branches, at random: a fixed stride would keep step with loops.
  u64 chosen_branch_from(u64 number) const {
    const u64 period = plan_.history_period_;
    if (!period) return ~u64{0};
    for (u64 round = number / period;; ++round)
      if (const u64 chosen = round * period + trace::scramble(round) % period; chosen >= number)
        return chosen;
  }

  void pass_instructions(u64 address, u64 count) {
    const u64 period = itrace_.instruction_period;
    if (!period || !count) return;
    if (itrace_.period_is_time) {
      if (std::exchange(clock_ticked_, false))
        add_sample(*plan_.stack_event_, address, 0, owed_ + 1);
      return;
    }
    for (u64 ahead = period - owed_ - 1; owed_ + count >= period; ahead = period) {
      count -= period - std::exchange(owed_, 0);
      address = blocks_.skip(address, ahead);
      add_sample(*plan_.stack_event_, address, 0, period);
    }
    owed_ += count;
  }

  Item& add_sample(const Event& event, u64 ip, u64 address, u64 period) {
    const trace::Context& context = slice_.context;
    const size_t start = words_.size();
    words_.insert(words_.end(), {0, ip, pair_of(context.pid, context.tid)});
    if (event.attr.samples(field::kTime)) words_.push_back(context.time);
    words_.push_back(address);
    if (event.attr.samples(field::kCpu)) words_.push_back(pair_of(context.cpu, 0));
    words_.push_back(period);
    if (event.attr.samples(field::kBranchStack)) {
      const size_t size = std::min(history_.size(), itrace_.stack_size);
      words_.push_back(size);
      for (size_t i = history_.size(); i > history_.size() - size; --i)
        words_.insert(words_.end(),
                      {history_[i - 1].from, history_[i - 1].to, history_[i - 1].flags.bits});
    }
    const CpuMode mode = (ip ? ip : address) >> 63 ? CpuMode::kKernel : CpuMode::kUser;
    return add_item(start, RecordType::kSample, static_cast<u16>(mode), &event);
  }

  void add_error(const trace::Gap& gap) {
    constexpr u32 kOfInstructionTrace = 1;
    constexpr u32 kFormatWithTime = 1;
    const trace::Context& context = slice_.context;
    const size_t start = words_.size();
    words_.insert(words_.end(), {0, pair_of(kOfInstructionTrace, static_cast<u32>(gap.code)),
                                 pair_of(context.cpu, context.pid),
                                 pair_of(context.tid, kFormatWithTime), gap.address, context.time});
    const std::string_view message = gap.message();
    const size_t text = words_.size();
    words_.resize(text + message.size() / sizeof(u64) + 1);
    std::memcpy(&words_[text], message.data(), message.size());
    add_item(start, RecordType::kAuxtraceError, 0, nullptr);
  }

  // The record's place is filled in once no more words are added.
  Item& add_item(size_t start, RecordType type, u16 misc, const Event* event) {
    const auto size = static_cast<u32>((words_.size() - start) * sizeof(u64));
    words_[start] = pair_of(static_cast<u32>(type), size << 16 | misc);
    const Record record{nullptr, event, slice_.context.time, size, misc, static_cast<u8>(type)};
    return batch_.items.emplace_back(Item{record, slice_.thread, event});
  }

  const TraceSamples& plan_;
  const trace::Itrace& itrace_;
  const Slice& slice_;
  trace::BlockCache& blocks_;
  Batch& batch_;
  std::vector<u64>& words_;
  std::vector<trace::Edge> history_;
  u64 owed_;
  bool clock_ticked_;
};

TraceSamples::TraceSamples(trace::Trace& trace, const TraceChoice& choice, Header& header,
                           Diagnostics& diagnostics)
    : trace_(trace) {
  choose(choice);
  if (itrace_.period_is_time && !trace.has_clock()) replace_period_of_time(diagnostics);
  if (history_period_) {
    stack_event_ = add_event(kBranchesConfig, 0, true, header);
    return;
  }
  if (itrace_.instruction_period)
    stack_event_ =
        add_event(kInstructionsConfig, itrace_.instruction_period, itrace_.stack_size, header);
  if (itrace_.branches) branch_event_ = add_event(kBranchesConfig, 1, false, header);
}

void TraceSamples::choose(const TraceChoice& choice) {
  itrace_ = choice.itrace.value_or(trace::Itrace{});
  const bool wants_stacks = choice.view == View::kBranches || choice.view == View::kHistories;
  if (wants_stacks) {
    if (!itrace_.stack_size) itrace_.stack_size = kHistorySize;
    if (itrace_.instruction_period) return;
    if (itrace_.calls || itrace_.returns)
      fail("--itrace: c and r choose samples, and cannot thin out branch stacks");
    itrace_.branches = false;
    history_period_ = 1;
    adapts_period_ = true;
    if (choice.view == View::kBranches) exact_ = Exact::kBranches;
  } else if (choice.itrace) {
    if (itrace_.stack_size && !itrace_.instruction_period)
      fail("--itrace: l gives branch stacks to the samples of i, as in i1000il32");
    if (choice.view == View::kInstructions && itrace_.instruction_period == 1 &&
        !itrace_.period_is_time && !itrace_.stack_size && !itrace_.branches)
      exact_ = Exact::kInstructions;
  } else if (choice.view == View::kList) {
    itrace_.branches = itrace_.errors = true;
    itrace_.calls = trace_.event().name != intel_pt::kSoftwareEventName;  // perf's default
  } else {
    itrace_.instruction_period = 1;
    adapts_period_ = true;
    exact_ = Exact::kInstructions;
  }
}

// Samples at the few moments that such a trace knows would all fall just after system calls.
void TraceSamples::replace_period_of_time(Diagnostics& diagnostics) {
  if (itrace_.period_given)
    diagnostics.warn("the trace has no clock, so a period of {0} ns is taken as {0} instructions",
                     itrace_.instruction_period);
  itrace_.period_is_time = false;
}

const Event* TraceSamples::add_event(u64 config, u64 period, bool with_stack,
                                     Header& header) const {
  using enum AttrFlag;
  using namespace field;
  const Attr& traced = trace_.event().attr;
  Attr attr{.size = traced.size, .config = config, .sample_period = period};
  attr.sample_type = kIp | kTid | kAddr | kPeriod | (traced.sample_type & (kTime | kCpu));
  for (const AttrFlag flag :
       {kExcludeUser, kExcludeKernel, kExcludeHypervisor, kExcludeHost, kExcludeGuest})
    attr.flags |= traced.flags & u64{1} << static_cast<int>(flag);
  attr.is_from_trace = true;
  if (with_stack) {
    attr.sample_type |= kBranchStack;
    attr.branch_sample_type = branch_filter::kAny | branch_filter::kNoCycles;
    // The translator runs no transaction, so only of hardware's traces are the aborts unknown.
    if (trace_.event().name != intel_pt::kSoftwareEventName)
      attr.branch_sample_type |= branch_filter::kNoFlags;
  }
  header.add_event(attr, {});
  header.events.back().swapped = false;
  return &header.events.back();
}

std::string_view TraceSamples::explanation() const {
  if (exact_ == Exact::kInstructions)
    return "The event 'instructions' counts all that was decoded of the trace: executions, not "
           "time.";
  if (exact_ == Exact::kBranches)
    return "The event 'branches' counts all taken branches that were decoded of the trace.";
  if (history_period_)
    return "Histories end at branches picked evenly from the trace: executions, not time.";
  return {};
}

trace::Slicer TraceSamples::make_slicer(bool counts_whole_slices, bool predicts) {
  branches_per_batch_ = kMostBranchesPerBatch;
  if (counts_whole_slices) return {trace_, {}, 1, branches_per_batch_, predicts};

  const u64 stride = std::max<u64>(trace_.estimate_branches() / kWantedSamples, 1);
  if (adapts_period_ && history_period_) history_period_ = stride;
  // An odd period is less likely to keep step with a loop.
  if (adapts_period_ && !history_period_)
    itrace_.instruction_period = stride * kInstructionsPerBranch | 1;

  const size_t stack_sample = kBytesPerItem + itrace_.stack_size * 3 * sizeof(u64);
  size_t bytes_per_branch = 1 + (itrace_.branches ? kBytesPerItem : 0);
  if (history_period_) bytes_per_branch += stack_sample / history_period_;
  if (itrace_.instruction_period)
    bytes_per_branch += stack_sample * kInstructionsPerBranch / itrace_.instruction_period;
  branches_per_batch_ = std::clamp<size_t>(kBatchBytes / bytes_per_branch, 1, branches_per_batch_);
  return {trace_, itrace_, itrace_.stack_size, branches_per_batch_, predicts && itrace_.stack_size};
}

void TraceSamples::expand(std::span<const Slice> slices, Batch& batch) const {
  batch.items.clear();
  batch.made_records.clear();
  for (const Slice& slice : slices) Expansion(*this, slice, batch).run();
  const u8* next = reinterpret_cast<const u8*>(batch.made_records.data());
  for (Item& item : batch.items) item.record.data = std::exchange(next, next + item.record.size);
}

}  // namespace bt::stream
