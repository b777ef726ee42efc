#include "record/session/output/recording_writer.h"

#include "base/error.h"
#include "record/session/kernel/ring_buffer.h"
#include "record/session/output/generated_kernel_code.h"

namespace bt::record {

using perfdata::RecordType;

RecordingWriter::RecordingWriter(OutputOptions options, std::vector<perfdata::EventToWrite> events,
                                 perfdata::FeatureSections features, const MappedFiles& files)
    : options_(std::move(options)),
      header_(header_of(events)),
      writer_(create_recording(options_, std::move(events), std::move(features))),
      mapped_files_(files) {}

void RecordingWriter::add(Bytes records) {
  for_each_record(records, header_, [&](const perfdata::Record& record) { note(record); });
  round_is_empty_ &= records.empty();
  writer_.add(records);
}

void RecordingWriter::note(const perfdata::Record& record) {
  samples_ += record.type() == RecordType::kSample;
  throttles_ += record.type() == RecordType::kThrottle;
  if (record.type() == RecordType::kLost) lost_to_full_buffers_ += lost_count(record);
  if (record.type() == RecordType::kLostSamples) lost_in_hardware_ += lost_count(record);
  if (!record.event) return;
  if (record.type() == RecordType::kSample) {
    const auto sample = perfdata::Sample::parse(record);
    span_.add(sample.time);
    waits_ += record.event->attr.is_off_cpu;
    if (record.event->attr.is_off_cpu) time_waited_ += sample.period;
    samples_with_branches_ += !sample.branches.empty();
    if (options_.collect_build_ids) hit_objects_.note(record.event->attr, sample);
  } else if (options_.collect_build_ids) {
    hit_objects_.note(record);
  }
}

bool RecordingWriter::add_kernel_mappings() {
  const std::string kallsyms = read_regular_file("/proc/kallsyms").value_or("");
  const std::vector<perfdata::MappingToWrite> mappings = kernel_mappings(kallsyms);
  const perfdata::Event& event = header_.events[0];
  for (const perfdata::MappingToWrite& mapping : mappings) {
    perfdata::ByteWriter record;
    perfdata::RecordBuilder(event.attr, record).mmap({.pid = ~u32{0}, .id = event.ids[0]}, mapping);
    add(record.bytes());
    hit_objects_.note_build_id(mapping.path, mapping.build_id);
  }
  perfdata::ByteWriter records;
  for (const perfdata::KsymbolRecord& symbol : generated_kernel_code(kallsyms))
    perfdata::RecordBuilder(event.attr, records).ksymbol({.id = event.ids[0]}, symbol);
  add(records.bytes());
  return !mappings.empty();
}

void RecordingWriter::end_round() {
  if (std::exchange(round_is_empty_, true)) return;
  writer_.finish_round();
  if (!span_.empty() && !writer_.is_pipe()) {
    perfdata::ByteWriter times;
    times.put<u64>(span_.first).put<u64>(span_.last);
    writer_.set_feature(perfdata::Feature::kSampleTime, std::move(times));
  }
  writer_.flush();
}

void RecordingWriter::settle_losses(u64 lost_in_all) {
  if (lost_in_all <= lost_to_full_buffers_) return;
  const perfdata::Event& event = header_.events[0];
  perfdata::ByteWriter record;
  perfdata::RecordBuilder(event.attr, record)
      .lost({.id = event.ids[0]}, lost_in_all - lost_to_full_buffers_);
  add(record.bytes());
}

void RecordingWriter::finish(const std::optional<perfdata::CpuTime>& time,
                             const std::string& path) {
  end_round();
  perfdata::ByteWriter last;
  if (time) time->append_to(last, header_.events[0].ids[0]);
  writer_.add_uncompressed(last.bytes());
  std::vector<HitObject> objects = hit_objects_.list(options_.all_build_ids);
  identify_objects(objects, mapped_files_);
  if (!objects.empty()) writer_.set_feature(perfdata::Feature::kBuildId, encode_build_ids(objects));
  writer_.flush();
  if (options_.fill_build_id_cache) cache_objects(*options_.diagnostics, objects, mapped_files_);
  if (path != options_.path && std::rename(options_.path.c_str(), path.c_str()) != 0)
    fail_errno(fmt::format("renaming {} to {}", options_.path, path));
  options_.path = path;
  print_summary(time);
}

// Losses make every figure doubtful, so -q does not hide them.
void RecordingWriter::print_summary(const std::optional<perfdata::CpuTime>& time) const {
  if (lost_to_full_buffers_) {
    options_.diagnostics->warn(
        "lost {} of {} because the buffers were full. Use a larger -m, or a lower rate",
        lost_to_full_buffers_, counted(samples_ + lost_to_full_buffers_, "sample"));
  }
  if (lost_in_hardware_)
    options_.diagnostics->warn("the hardware lost {}", counted(lost_in_hardware_, "sample"));
  if (options_.quiet) return;
  const auto tell = [this](const perfdata::Shortfall& it) {
    options_.diagnostics->warn("{}; {}", it.problem, it.cure);
  };
  if (samples_ == 0)
    tell(perfdata::explain_no_samples(header_.events[0], time));
  else if (const auto percent = time ? time->notable_missing_percent() : std::nullopt)
    tell(perfdata::explain_missing_kernel_time(*percent));
  if (throttles_) {
    options_.diagnostics->warn(
        "the kernel paused sampling {}: the rate is above kernel.perf_event_max_sample_rate",
        counted(throttles_, "time"));
  }
  if (!options_.names_file) return;
  options_.diagnostics->note("wrote {} to {} ({:.3f} MB)", counted(samples_, "sample"),
                             options_.is_standard_output() ? "standard output" : options_.path,
                             writer_.bytes_written() / 1e6);
  if (waits_) {
    options_.diagnostics->note(
        "{} of them are waits, of {:.3f} s in all; `report --wall` shows them beside the CPU time",
        waits_, static_cast<double>(time_waited_) / 1e9);
  }
}

}  // namespace bt::record
