#include "trace/bts_segments.h"

#include "perfdata/sample.h"

namespace bt::trace {
namespace {

using machine::Transfer;

constexpr size_t kLongestRun = 1 << 15;

// How many instructions lie from `start` up to `end` in straight code; 0 if it is not straight.
u32 count_instructions(BlockCache& blocks, u64 start, u64 end) {
  u32 count = 0;
  for (u64 at = start; at && at <= end;) {
    const Block& block = blocks.at(at);
    if (!block.instructions) break;
    if (end == block.last) return count + block.instructions - 1;
    if (end < block.last) return count + BlockCache::instructions_before(block, end).value_or(0);
    const bool goes_on = block.transfer == Transfer::kNone || block.transfer == Transfer::kSyscall ||
                         block.transfer == Transfer::kConditional;
    if (!goes_on) break;
    count += block.instructions;
    at = block.end();
  }
  return 0;
}

}  // namespace

bool BtsSegments::note(const perfdata::Record& record) {
  using perfdata::RecordType;
  if (record.type() != RecordType::kSample) {
    open_ = false;
    if (record.type() == RecordType::kLost || record.type() == RecordType::kLostSamples) {
      lost_ = true;
      positions_.clear();
    }
    return false;
  }
  if (record.event != &event_) return false;
  const perfdata::Sample sample = perfdata::Sample::parse(record);
  u64& position = positions_[sample.tid];
  if (!open_ || runs_.back().context.tid != sample.tid ||
      runs_.back().branches.size() == kLongestRun) {
    runs_.push_back(
        {{sample.pid, sample.tid, sample.cpu, sample.time}, position, std::exchange(lost_, false)});
  }
  open_ = true;
  runs_.back().branches.emplace_back(sample.ip, position = sample.addr);
  return false;
}

std::vector<Segments::Extent> BtsSegments::cut() {
  std::vector<Extent> extents;
  extents.reserve(runs_.size());
  for (const Run& run : runs_) extents.push_back({run.context.time, run.branches.size()});
  return extents;
}

void BtsSegments::decode(size_t index, BlockCache& blocks, Path& path) const {
  const Run& run = runs_[index];
  blocks.look_at(run.context, machine::Mode::kX86_64);
  if (run.after_loss) {
    path.begin_stretch(run.context, 0);
    path.add_gap({Gap::Code::kLost});
  }
  path.begin_stretch(run.context, run.start);
  u64 position = run.start;
  for (const auto& [from, to] : run.branches) {
    Branch branch{from, to, count_instructions(blocks, std::exchange(position, to), from)};
    const Block& block = blocks.at(from);
    const bool explained = block.instructions == 1 && block.transfer != Transfer::kNone &&
                           (!block.target || block.target == to);
    if (explained) {
      ++branch.instructions;
      branch.length = block.last_length;
      branch.transfer = block.transfer;
    } else if (block.instructions) {
      branch.cause = Branch::Cause::kAsynchronous;
    }
    path.add(branch);
  }
}

}  // namespace bt::trace
