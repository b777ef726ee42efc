#include "record/x86/exact_trace/thread_trace.h"

namespace bt::record::exact_trace {
namespace {

// Readers decode the stretches between synchronization points in parallel.
constexpr u64 kStepsBetweenSyncs = 30'000;
constexpr size_t kPieceSize = 256 << 10;

bool is_timed(StepKind kind) { return kind == StepKind::kStart || kind == StepKind::kSync; }

}  // namespace

ThreadTrace::ThreadTrace(TraceFile& file, TaskId task, const TraceOptions& options)
    : file_(file),
      stream_(file.start_stream(task)),
      encoder_([this](Bytes piece) { take_piece(piece); }, options.slower_than ? 0 : kPieceSize),
      last_(options.slower_than ? 0 : options.last),
      last_in_pieces_(options.slower_than ? options.last : 0),
      only_inside_calls_(options.has_window()) {}

void ThreadTrace::take_piece(Bytes packets) {
  if (!last_in_pieces_) return file_.add_packets(stream_, packets);
  pieces_.push_back({{packets.begin(), packets.end()}, counts_.taken});
  for (; pieces_.front().end + last_in_pieces_ <= held_from_.value_or(counts_.taken);
       pieces_.pop_front())
    dropped_in_pieces_ = pieces_.front().end;
}

// Once there are too many, the oldest step is a branch: the first of those to keep.
void ThreadTrace::keep_recent(const Step& step) {
  recent_.push_back(step);
  if (counts_.taken <= last_) return;
  for (;; recent_.pop_front()) {
    const Step& oldest = recent_.front();
    if (is_timed(oldest.kind)) time_of_dropped_ = oldest.time;
    if (!is_taken_branch(oldest.kind)) continue;
    if (counts_.taken == last_) break;
    --counts_.taken;
  }
}

size_t ThreadTrace::add_many(const CodeCache& cache, const Log& log, size_t records,
                             u64 code_time) {
  if (only_inside_calls_ || code_time > time_) return 0;
  const std::span<const PackedStep> steps = cache.packed_steps();
  const auto exit_of = [&](size_t record) {
    return std::min<size_t>(log.exits[record], steps.size() - 1);
  };
  // What is left over must hold a packet, or under --last, more branches than are kept. The newest
  // record does not count, as it may be taken back.
  size_t count = records - 1;
  for (u64 wanted = last_ + 1; wanted;) {
    if (count <= 1) return 0;
    const PackedStep& step = steps[exit_of(--count)];
    wanted -= last_ ? step.branches : step.has_packet();
  }
  const Step& newest = cache.exits()[exit_of(count - 1)].step;
  position_ = is_indirect(newest.kind) ? log.targets[count - 1] : newest.to;
  steps_since_sync_ += count;
  if (!last_) counts_.taken += encoder_.add_all(steps, {log.exits, count}, log.targets, position_);
  return count;
}

void ThreadTrace::keep_timed(StepKind kind) {
  Step step{.to = position_, .kind = kind};
  step.time = time_;
  keep(step);
}

void ThreadTrace::synchronize(u64 time) {
  time_ = time;
  steps_since_sync_ = 0;
  keep_timed(StepKind::kSync);
}

void ThreadTrace::follow(const Step& step, u64 stack_pointer) {
  ++steps_since_sync_;
  const bool leaves = window_.open && is_indirect(step.kind) &&
                      stack_pointer > window_.entry_stack_pointer &&
                      stack_pointer - window_.signal_stack_start > window_.signal_stack_size;
  if (!leaves) return keep(step);
  Step last = step;
  last.kind = StepKind::kLeave;
  keep(last);
  window_ = {};
}

void ThreadTrace::enter_handler(u64, u64, const stack_t& alternate) {
  const u64 start = reinterpret_cast<u64>(alternate.ss_sp);
  if (!window_.open || window_.entry_stack_pointer - start < alternate.ss_size) return;
  window_.signal_stack_start = start;
  window_.signal_stack_size = alternate.ss_size;
}

void ThreadTrace::enter_function(u64 stack_pointer) {
  if (window_.open) return;
  window_ = {true, stack_pointer};
  keep_timed(StepKind::kStart);
}

void ThreadTrace::resume(u64 address, u64 code_time) {
  position_ = address;
  if (!running_) {
    running_ = true;
    time_ = file_.tick();
    keep_timed(StepKind::kStart);
    return;
  }
  // Where it would turn a call into what perf shows as an interrupt, it can wait a while.
  const u64 patience = encoder_.is_ambiguous(address) ? 16 : 1;
  if (code_time > time_ || steps_since_sync_ >= patience * kStepsBetweenSyncs)
    synchronize(file_.tick());
}

void ThreadTrace::enter_kernel(u64, const Step&) {
  if (!std::exchange(running_, false)) return;
  Step step{.kind = StepKind::kEnterKernel};
  step.time = file_.tick();
  keep(step);
}

void ThreadTrace::interrupt(u64 address) {
  if (std::exchange(running_, false)) keep({.from = address, .kind = StepKind::kInterrupt});
}

void ThreadTrace::finish() {
  interrupt(position_);
  if (time_of_dropped_) {
    Step start{.to = recent_.front().from, .kind = StepKind::kStart};
    start.time = time_of_dropped_;
    recent_.front().not_taken = 0;
    encoder_.add(start);
  }
  for (const Step& step : recent_) encoder_.add(step);
  encoder_.finish();
  for (const Piece& piece : pieces_) file_.add_packets(stream_, piece.packets);
  counts_.taken -= dropped_in_pieces_;
}

}  // namespace bt::record::exact_trace
