#pragma once

#include <memory>
#include <queue>

#include "formats/perfdata/reader.h"
#include "formats/perfdata/thread_notes.h"
#include "replay/trace/history.h"
#include "replay/trace/segments.h"

namespace bt::trace {

// A stretch, with what keeps its branches alive and what gives its addresses meaning.
struct ThreadStretch : Stretch {
  std::shared_ptr<const Path> path;
  process::ThreadView thread;
  u32 program = 0;  // how often its process has called exec
};

// Every branch of a recording, in order of time. It first takes all the records, then hands out
// stretches, which it decodes ahead on all threads.
class Trace {
 public:
  // For an AUXTRACE_INFO record; null if it is of another kind of trace.
  static std::unique_ptr<Trace> of_buffers(const perfdata::Reader& reader,
                                           const perfdata::Record& info, process::Machine& machine);
  // Null if no event's samples are branches.
  static std::unique_ptr<Trace> of_branch_samples(const perfdata::Reader& reader,
                                                  process::Machine& machine);

  Trace(const perfdata::Reader& reader, const perfdata::Event& event,
        std::unique_ptr<Segments> segments, process::Machine& machine);

  const perfdata::Event& event() const { return event_; }
  // Whether the event's samples are its branches. A hybrid CPU has such an event for each kind of
  // core.
  bool is_made_of(const perfdata::Event& event) const {
    return &event == &event_ || (event_.attr.lists_branches() && event.attr.lists_branches());
  }
  // Whether it tells the time all along, and not only now and then.
  bool has_clock() const { return segments_->has_clock(); }

  // In time order, each after the machine has applied it. `chunks` hold the record.
  void note(const perfdata::Record& record,
            std::span<const std::shared_ptr<const perfdata::Chunk>> chunks);
  // For a reader that only counts: from now on, stretches may have repeats.
  void fold() { folds_ = true; }
  // False at the end.
  bool next(ThreadStretch& stretch);
  // In place of decoding it, where that is known to give so many branches and no gap.
  void skip(u64 branches) { branches_ = branches; }
  // Starts again, without folding.
  void rewind();
  // Of its packets so far, in bytes.
  u64 size() const { return size_; }
  // Once all records are noted. Within a factor of ten.
  u64 estimate_branches();
  // Of the stretches so far.
  u64 branches() const { return branches_; }
  const std::map<Gap::Code, u64>& gaps() const { return gaps_; }
  // From 0 to 1.
  double progress() const;

  const History& history() const { return history_; }
  // By thread.
  const std::map<i32, perfdata::ThreadNotes>& notes() const { return notes_; }
  const perfdata::ThreadNotes& notes_of(i32 tid) const;
  // Whether a stretch so far has had an end time.
  bool times_system_calls() const { return times_system_calls_; }
  // For the calling thread, looking at a stretch's code.
  BlockCache& blocks(const Context& context);

 private:
  struct Cursor {
    u64 time;
    size_t segment;
    size_t stretch;
    std::shared_ptr<const Path> path;

    bool operator<(const Cursor& other) const {
      return std::tie(time, segment) > std::tie(other.time, other.segment);
    }
  };

  void cut();
  void have_read(size_t bytes);
  void decode_ahead();
  std::vector<std::shared_ptr<Path>> spare_paths(size_t count);

  const perfdata::Reader& reader_;
  const perfdata::Event& event_;
  std::unique_ptr<Segments> segments_;
  process::Machine& machine_;
  History history_;
  std::map<i32, perfdata::ThreadNotes> notes_;
  bool times_system_calls_ = false;
  std::vector<std::shared_ptr<const perfdata::Chunk>> chunks_;
  std::optional<std::vector<Segments::Extent>> extents_;
  u64 size_ = 0;
  size_t resident_ = 0;  // bytes of the recording that were read since its pages were given back
  bool folds_ = false;
  size_t decoded_ = 0;
  u64 branches_ = 0;
  std::map<Gap::Code, u64> gaps_;
  std::priority_queue<Cursor> cursors_;
  std::deque<BlockCache> blocks_;             // for each thread
  std::vector<std::shared_ptr<Path>> paths_;  // kept for their memory
};

}  // namespace bt::trace
