#include "record/session/output/recording_series.h"

#include <unistd.h>

#include <ctime>

#include "record/session/events/sampling.h"
#include "record/session/kernel/ring_buffer.h"

namespace bt::record {

RecordingSeries::RecordingSeries(const OutputOptions& options,
                                 std::vector<perfdata::EventToWrite> events,
                                 perfdata::FeatureSections features, const MappedFiles& files,
                                 size_t window)
    : options_(options),
      events_(std::move(events)),
      features_(std::move(features)),
      header_(header_of(events_)),
      files_(files),
      window_size_(window) {
  writer_.emplace(options_, events_, features_, files_);
}

void RecordingSeries::begin(bool with_kernel) {
  with_kernel_ = with_kernel;
  file_began_ = std::chrono::steady_clock::now();
  if (with_kernel && !writer_->add_kernel_mappings() && !options_.quiet) {
    options_.diagnostics->warn(
        "the kernel hides its addresses, so its functions will have no names. Run as root, or set "
        "kernel.kptr_restrict=0 and kernel.perf_event_paranoid=1");
  }
}

void RecordingSeries::describe(Bytes description) {
  if (!window_size_) writer_->add(description);
  if (!is_plain())
    for_each_record(description, header_, [&](const perfdata::Record& record) { forget(record); });
}

void RecordingSeries::forget(const perfdata::Record& record) {
  tasks_.apply(record);
  counters_.note(record);
}

void RecordingSeries::write_start() {
  perfdata::ByteWriter records;
  perfdata::RecordBuilder builder(events_[0].attr, records);
  tasks_.describe(builder, events_[0].ids[0]);
  writer_->add(records.bytes());
  counters_.restart();
}

void RecordingSeries::write(Bytes records) {
  if (is_plain()) return writer_->add(records);
  perfdata::ByteWriter adjusted;
  for_each_record(records, header_, [&](const perfdata::Record& record) {
    counters_.append_adjusted(record, adjusted);
    forget(record);
  });
  writer_->add(adjusted.bytes());
}

void RecordingSeries::add_round(Bytes records) {
  if (!window_size_) {
    write(records);
    return writer_->end_round();
  }
  for_each_record(records, header_, [&](const perfdata::Record& record) {
    window_.emplace_back(record.data, record.data + record.size);
    bytes_in_window_ += record.size;
  });
  for (; bytes_in_window_ > window_size_; window_.pop_front()) {
    bytes_in_window_ -= window_.front().size();
    for_each_record(window_.front(), header_, [&](const perfdata::Record& old) { forget(old); });
  }
}

bool RecordingSeries::is_switch_due() const {
  const u64 bytes = writer_->bytes_written() + bytes_in_window_;
  return (options_.switch_size && bytes >= options_.switch_size) ||
         (options_.switch_time.count() &&
          std::chrono::steady_clock::now() - file_began_ >= options_.switch_time);
}

bool RecordingSeries::is_full() const {
  return options_.most_bytes && bytes_before_ + writer_->bytes_written() >= options_.most_bytes;
}

// As perf names them: the local time, to a hundredth of a second.
std::string RecordingSeries::dated_path() {
  last_stamp_ = std::max(last_stamp_ + 1, time_by(CLOCK_REALTIME) / (kNanosecondsPerSecond / 100));
  const auto seconds = static_cast<time_t>(last_stamp_ / 100);
  tm local{};
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
  return fmt::format("{}.{}{:02}", options_.path, text.data(), last_stamp_ % 100);
}

void RecordingSeries::end_file(u64 lost, std::optional<perfdata::CpuTime> time) {
  if (window_size_) {
    write_start();
    for (const std::vector<u8>& record : std::exchange(window_, {})) write(record);
    bytes_in_window_ = 0;
    time.reset();  // the samples cover only a part of it
  } else {
    writer_->settle_losses(lost - std::min(lost, lost_before_));
  }
  if (time) {
    const perfdata::CpuTime before = std::exchange(time_before_, *time);
    time->user -= std::min(time->user, before.user);
    time->system -= std::min(time->system, before.system);
  }
  const bool is_dated = options_.switches() || options_.dates_files;
  const std::string path = is_dated ? dated_path() : options_.path;
  writer_->finish(time, path);
  bytes_before_ += writer_->bytes_written();
  lost_before_ += writer_->lost();
  if (!options_.most_files) return;
  kept_paths_.push_back(path);
  for (; kept_paths_.size() > options_.most_files; kept_paths_.pop_front())
    unlink(kept_paths_.front().c_str());
}

void RecordingSeries::switch_file(const std::optional<perfdata::CpuTime>& time) {
  file_began_ = std::chrono::steady_clock::now();
  end_file(0, time);
  writer_.emplace(options_, events_, features_, files_);
  if (with_kernel_) writer_->add_kernel_mappings();
  if (!window_size_) write_start();
}

void RecordingSeries::finish(u64 lost, const std::optional<perfdata::CpuTime>& time) {
  end_file(lost, time);
}

}  // namespace bt::record
