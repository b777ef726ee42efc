#pragma once

#include <deque>
#include <mutex>

#include "formats/perfdata/writer_records.h"
#include "record/x86/branch_stacks/known_path.h"

namespace bt::record {

// Gives the kernel's samples what branch hardware would have: a history, drawn from the path that
// is nearest in time among those that pass the sampled instruction. Each path's counts ride on the
// next sample of its thread. Everything else in a sample stays as the kernel wrote it. Samples of
// the kernel's work in stopping a thread for a path are dropped: that is no cost of the program's.
class SampleCompleter {
 public:
  // What the kernel must add to `event` for this, within the size of a record.
  static void prepare(perfdata::Attr& event, const BranchSelection& selection);

  // `opened` is the kernel's event. Its registers and stack are dropped unless `keeps_stack`.
  SampleCompleter(const perfdata::Attr& opened, bool keeps_stack, const BranchSelection& selection);

  // From any thread.
  void add(KnownPath path);
  // Whole records, in any order. The result is valid until the next call.
  Bytes complete(Bytes records);

  u64 user_samples() const { return user_samples_; }
  u64 samples_with_history() const { return samples_with_history_; }

 private:
  // From then on, other code may be at these addresses.
  struct CodeChange {
    u64 time;
    u64 start = 0;
    u64 end = ~u64{0};
  };
  struct Process {
    std::deque<KnownPath> paths;  // by time
    std::vector<CodeChange> changes;
    u64 first_history = ~u64{0};                    // its time
    absl::flat_hash_map<pid_t, u64> counted_until;  // the time of each thread's last counted path
  };

  void take_new_paths();
  void note_change(const perfdata::Record& record);
  void forget_old();
  static bool has_same_code(const Process& process, const KnownPath& path, u64 time);
  static bool is_in_stop(const Process& process, const perfdata::Sample& sample);
  void find_history(const Process& process, const perfdata::Sample& sample);
  static const KnownPath* take_uncounted(Process& process, const perfdata::Sample& sample);
  void mark_first_history(Process& process, const perfdata::Sample& sample);
  void write_sample(const perfdata::Record& record);

  perfdata::Header header_;
  bool keeps_stack_;
  BranchSelection selection_;
  std::mutex mutex_;
  std::vector<KnownPath> new_paths_;
  absl::flat_hash_map<pid_t, Process> processes_;
  std::deque<pid_t> owners_;  // of all paths, oldest first
  Random random_;
  std::vector<perfdata::Branch> history_;
  perfdata::ByteWriter out_;
  u64 user_samples_ = 0;
  u64 samples_with_history_ = 0;
};

}  // namespace bt::record
