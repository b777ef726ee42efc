#include "replay/trace/trace.h"

#include "base/parallel.h"
#include "replay/trace/bts_segments.h"

namespace bt::trace {
namespace {

constexpr size_t kBranchesAheadPerThread = 128 << 10;
constexpr size_t kSegmentsAheadPerThread = 64;
constexpr size_t kKeptPathsPerThread = 24;
constexpr size_t kMostResidentBytes = 16 << 20;

}  // namespace

std::unique_ptr<Trace> Trace::of_buffers(const perfdata::Reader& reader,
                                         const perfdata::Record& info, process::Machine& machine) {
  const auto settings = BufferSettings::parse(reader.header(), info);
  if (!settings) return nullptr;
  std::unique_ptr<Segments> segments;
  if (settings->type == perfdata::intel_pt::kAuxtraceType)
    segments = make_pt_segments(reader.header(), *settings);
  else
    segments = std::make_unique<BtsSegments>(*settings);
  return std::make_unique<Trace>(reader, *settings->event, std::move(segments), machine);
}

std::unique_ptr<Trace> Trace::of_branch_samples(const perfdata::Reader& reader,
                                                process::Machine& machine) {
  for (const perfdata::Event& event : reader.header().events) {
    if (event.attr.lists_branches())
      return std::make_unique<Trace>(
          reader, event, std::make_unique<BtsSegments>(BufferSettings{&event}), machine);
  }
  return nullptr;
}

Trace::Trace(const perfdata::Reader& reader, const perfdata::Event& event,
             std::unique_ptr<Segments> segments, process::Machine& machine)
    : reader_(reader), event_(event), segments_(std::move(segments)), machine_(machine) {
  for (unsigned i = 0; i < thread_count(); ++i) blocks_.emplace_back(history_);
  machine.watch_generated_code(
      [this](i32 pid, u64 time) { history_.note_space(pid, time, machine_); });
}

void Trace::note(const perfdata::Record& record,
                 std::span<const std::shared_ptr<const perfdata::Chunk>> chunks) {
  history_.note(record, machine_);
  if (record.type() == perfdata::RecordType::kEventUpdate)
    perfdata::ThreadNotes::read(record, notes_);
  if (record.type() == perfdata::RecordType::kSample && !is_made_of(*record.event)) return;
  if (!segments_->note(record)) return;
  size_ += record.size;
  have_read(record.size);
  for (const auto& chunk : chunks)
    if (chunks_.empty() || chunks_.back() != chunk) chunks_.push_back(chunk);
}

const perfdata::ThreadNotes& Trace::notes_of(i32 tid) const {
  static const perfdata::ThreadNotes none;
  const auto found = notes_.find(tid);
  return found == notes_.end() ? none : found->second;
}

BlockCache& Trace::blocks(const Context& context) {
  BlockCache& blocks = blocks_[thread_index()];
  blocks.look_at(context);
  return blocks;
}

// The first ones that are free are taken, so that few paths grow large, and those stay in the
// cache.
std::vector<std::shared_ptr<Path>> Trace::spare_paths(size_t count) {
  std::vector<std::shared_ptr<Path>> spare;
  for (std::shared_ptr<Path>& path : paths_) {
    if (spare.size() == count || path.use_count() > 1) continue;
    // Counting down acquires what its last user released.
    std::shared_ptr(path).swap(path);
    spare.push_back(path);
  }
  while (spare.size() < count) {
    spare.push_back(std::make_shared<Path>());
    if (paths_.size() < kKeptPathsPerThread * thread_count()) paths_.push_back(spare.back());
  }
  return spare;
}

void Trace::cut() {
  if (!extents_) extents_ = segments_->cut([this](size_t bytes) { have_read(bytes); });
}

void Trace::have_read(size_t bytes) {
  resident_ += bytes;
  if (resident_ < kMostResidentBytes) return;
  resident_ = 0;
  for (const auto& [name, file] : reader_.files()) file->release(file->bytes());
}

void Trace::decode_ahead() {
  size_t count = 0;
  size_t size = 0;
  while (decoded_ + count < extents_->size() && size < kBranchesAheadPerThread * thread_count() &&
         count < kSegmentsAheadPerThread * thread_count())
    size += (*extents_)[decoded_ + count++].size;
  std::vector<std::shared_ptr<Path>> paths = spare_paths(count);
  parallel_for(paths.size(), [&](size_t i) {
    paths[i]->clear(folds_);
    segments_->decode(decoded_ + i, blocks_[thread_index()], *paths[i]);
  });
  have_read(size);
  for (std::shared_ptr<Path>& path : paths) {
    cursors_.push({(*extents_)[decoded_].time, decoded_, 0, std::move(path)});
    ++decoded_;
  }
}

bool Trace::next(ThreadStretch& stretch) {
  cut();
  stretch.path.reset();
  while (decoded_ < extents_->size() &&
         (cursors_.empty() || (*extents_)[decoded_].time < cursors_.top().time))
    decode_ahead();
  if (cursors_.empty()) return false;

  Cursor cursor = cursors_.top();
  cursors_.pop();
  stretch = {cursor.path->stretch(cursor.stretch), cursor.path};
  stretch.thread = history_.view(stretch.context);
  stretch.program = history_.execs(stretch.context);
  if (!stretch.thread.name)
    stretch.thread.name = machine_.view(stretch.context.pid, stretch.context.tid).name;
  if (stretch.gap) ++gaps_[stretch.gap->code];
  branches_ += stretch.branch_count();
  times_system_calls_ |= stretch.end_time != 0;
  if (++cursor.stretch < cursor.path->stretches()) {
    cursor.time = cursor.path->stretch(cursor.stretch).context.time;
    cursors_.push(std::move(cursor));
  }
  return true;
}

void Trace::rewind() {
  folds_ = false;
  decoded_ = 0;
  cursors_ = {};
  gaps_.clear();
  branches_ = 0;
}

u64 Trace::estimate_branches() {
  cut();
  u64 size = 0;
  for (const Segments::Extent& extent : *extents_) size += extent.size;
  return size;
}

double Trace::progress() const {
  return extents_ && !extents_->empty() ? static_cast<double>(decoded_) / extents_->size() : 0;
}

}  // namespace bt::trace
