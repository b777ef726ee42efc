#include "replay/trace/bts_segments.h"

#include "formats/perfdata/sample.h"

namespace bt::trace {
namespace {

using isa::Transfer;

constexpr size_t kLongestRun = 1 << 15;

// A branch, with the straight code from `start` up to it; with none if that is not straight.
Branch branch_after(BlockCache& blocks, u64 start, u64 from, u64 to) {
  u32 count = 0;
  u32 passed = 0;
  for (u64 at = start; at && at <= from;) {
    const Block& block = blocks.at(at);
    if (!block.instructions) break;
    if (from <= block.last) {
      count += BlockCache::instructions_before(block, from).value_or(0);
      return {.from = from, .to = to, .instructions = count, .passed = at_most_255(passed)};
    }
    const bool goes_on = block.transfer == Transfer::kNone ||
                         block.transfer == Transfer::kSyscall ||
                         block.transfer == Transfer::kConditional;
    if (!goes_on) break;
    count += block.instructions;
    passed += block.transfer == Transfer::kConditional;
    at = block.end();
  }
  return {from, to};
}

}  // namespace

void BtsSegments::add(const Context& context, u64 from, u64 to) {
  u64& position = positions_[context.tid];
  if (!open_ || runs_.back().context.tid != context.tid ||
      runs_.back().branches.size() == kLongestRun)
    runs_.push_back({context, position, std::exchange(lost_, false)});
  open_ = true;
  runs_.back().branches.emplace_back(from, position = to);
}

void BtsSegments::add_piece(const BufferPiece& piece) {
  constexpr size_t kEntrySize = 24;
  u64& end = buffer_ends_[piece.tid];
  u64 seen = std::min<u64>(end - std::min(end, piece.offset), piece.bytes.size());
  lost_ = end && piece.offset > end;
  if (settings_.takes_snapshots()) {
    const Bytes previous = std::exchange(snapshots_[piece.tid], piece.bytes);
    if (piece.offset != std::exchange(end, 0)) {
      seen = repeated_bytes(previous, piece.bytes) / kEntrySize * kEntrySize;
      lost_ = !previous.empty() && seen == 0;
    }
  }
  if (lost_) positions_.erase(piece.tid);
  end = std::max(end, piece.offset + piece.bytes.size());
  const Context context{piece.tid, piece.tid, piece.cpu, settings_.time_at(piece.reference)};
  for (ByteReader in(piece.bytes.subspan(seen)); in.remaining() >= kEntrySize; in.skip(8)) {
    const u64 from = in.read<u64>();
    const u64 to = in.read<u64>();
    if (from || to) add(context, from, to);
  }
  if (std::exchange(open_, false)) runs_.back().end_offset = end;
}

bool BtsSegments::note(const perfdata::Record& record) {
  using enum perfdata::RecordType;
  if (record.type() == kSample) {
    const perfdata::Sample sample = perfdata::Sample::parse(record);
    add({sample.pid, sample.tid, sample.cpu, sample.time}, sample.ip, sample.addr);
    return false;
  }
  open_ = false;
  if (record.type() == kAuxtrace && settings_.type) {
    add_piece(BufferPiece::parse(record));
    return settings_.takes_snapshots();
  }
  if (record.type() == kAux) {
    if (const auto loss = BufferLoss::parse(record)) losses_.emplace(loss->tid, loss->offset);
  } else if (record.type() == kItraceStart) {
    ByteReader body = record.body();
    const i32 pid = body.read<i32>();
    processes_[body.read<i32>()] = pid;
  } else if ((record.type() == kLost || record.type() == kLostSamples) && !settings_.type) {
    lost_ = true;
    positions_.clear();
  }
  return false;
}

std::vector<Segments::Extent> BtsSegments::cut(const HaveRead&) {
  absl::flat_hash_set<i32> interrupted;
  for (Run& run : runs_) {
    const i32 tid = run.context.tid;
    if (const auto process = processes_.find(tid); process != processes_.end())
      run.context.pid = process->second;
    if (interrupted.erase(tid)) {
      run.after_loss = true;
      run.start = 0;
    }
    if (run.end_offset && losses_.contains({tid, *run.end_offset})) interrupted.insert(tid);
  }
  std::vector<Extent> extents;
  extents.reserve(runs_.size());
  for (const Run& run : runs_) extents.push_back({run.context.time, run.branches.size()});
  return extents;
}

void BtsSegments::decode(size_t index, BlockCache& blocks, Path& path) const {
  const Run& run = runs_[index];
  blocks.look_at(run.context);
  if (run.after_loss) {
    path.begin_stretch(run.context, 0);
    path.add_gap({Gap::Code::kLost});
  }
  path.begin_stretch(run.context, run.start);
  u64 position = run.start;
  for (const auto& [from, to] : run.branches) {
    Branch branch = branch_after(blocks, std::exchange(position, to), from, to);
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
