#pragma once

#include "record/session/control.h"
#include "record/session/live/live_stage.h"
#include "record/session/output/recording_series.h"
#include "record/session/target/target.h"

namespace bt::record {

// What runs beside the kernel's sampling, and adds to its records.
class Companion {
 public:
  virtual ~Companion() = default;

  // Readable once it has ended.
  virtual int fd() const { return -1; }
  // After each wait. While it runs, only a companion that traces the command may ask about that.
  virtual bool has_ended(Workload* workload, const EventSet& set) {
    return workload ? workload->has_ended() : set.ended();
  }
  virtual void stop() {}
  virtual Bytes complete(Bytes records) { return records; }
};

// One recording of the kernel's samples. Records flow from the kernel's buffers through RecordPump,
// LiveStage if anything needs them in time order, and the companion, into RecordingSeries.
class Session {
 public:
  // Opens the events, which have had apply_sampling() by `sampling`. Nothing starts yet.
  Session(std::vector<Event> events, const SamplingOptions& sampling, const RecordOptions& options,
          Target& target);

  EventSet& set() { return set_; }
  // As the companion gets their samples.
  std::vector<perfdata::EventToWrite> events() const;

  // Starts the command, and writes the recording to its end. `written` are the events as the
  // companion passes them on.
  void run(std::vector<perfdata::EventToWrite> written, perfdata::FeatureSections features,
           Companion& companion);
  // After run().
  const RecordingWriter& last_file() const { return series_->last_file(); }
  // Empty if the samples need not add up to it.
  std::optional<perfdata::CpuTime> cpu_time();

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<Event> prepare(std::vector<Event> events, const SamplingOptions& sampling);
  void start();
  void wait(Clock::time_point round_end) const;
  void take_records(bool up_to_now);
  void end_round();
  void cut_waits();
  void set_enabled(bool on, std::string_view event = {});
  void follow_delay();
  void obey(std::string_view command);
  void tell_of_waiting();

  const RecordOptions& options_;
  Target& target_;
  ControlChannel control_;
  CopyPlan copies_;
  EventSet set_;
  perfdata::Header header_;
  MappedFiles files_;
  perfdata::ByteWriter round_;
  std::optional<WaitWatcher> watcher_;
  std::optional<LiveStage> stage_;
  std::optional<RecordingSeries> series_;
  std::optional<RecordPump> pump_;
  Companion* companion_ = nullptr;
  Clock::time_point began_;
  size_t toggles_done_ = 0;
};

}  // namespace bt::record
