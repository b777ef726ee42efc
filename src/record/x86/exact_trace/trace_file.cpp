#include "record/x86/exact_trace/trace_file.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <ctime>
#include <filesystem>

#include "base/error.h"
#include "formats/perfdata/intel_pt.h"
#include "record/session/events/sampling.h"

namespace bt::record::exact_trace {
namespace {

using namespace perfdata;

constexpr u32 kPmuType = 8;  // any number above the kernel's fixed ones

Attr attr_of(Product product) {
  using enum AttrFlag;
  Attr attr;
  attr.sample_period = 1;
  attr.sample_type = field::kIp | field::kTid | field::kTime | field::kIdentifier;
  for (const AttrFlag flag : {kExcludeKernel, kExcludeHypervisor, kSampleIdAll})
    attr.flags |= u64{1} << static_cast<int>(flag);
  if (product == Product::kTrace) {
    attr.type = static_cast<EventType>(kPmuType);
    attr.config = intel_pt::kTscBit;
    // No sample is stored, but perf gives those that it synthesizes only the fields named here.
    attr.sample_type |= field::kAddr;
  } else {
    attr.config = PERF_COUNT_HW_INSTRUCTIONS;
    attr.sample_type |= field::kPeriod | field::kCallchain;
    attr.sample_max_stack = UINT16_MAX;
    attr.sig_data = kCountedInSoftware;
  }
  return attr;
}

}  // namespace

TraceFile::TraceFile(const OutputOptions& options, Product product, Reader* first_run)
    : options_(options), product_(product), attr_(attr_of(product)), builder_(attr_, records_) {
  if (product == Product::kTrace) {
    start_trace(first_run);
  } else if (product == Product::kCounts) {
    // Neighbouring samples have the same chain.
    options_.compression_level = std::max(options_.compression_level, 1);
    writer_.emplace(create_recording(options_, {{attr_, "instructions:u", {event_id_}}}));
  }
}

void TraceFile::start_trace(Reader* first_run) {
  std::vector<EventToWrite> events;
  FeatureSections features;
  if (first_run) {
    const Header& header = first_run->header();
    for (const perfdata::Event& event : header.events) {
      events.push_back({event.attr, event.name, event.ids});
      for (const u64 id : event.ids) event_id_ = std::max(event_id_, id + 1);
    }
    for (const auto& [feature, content] : header.features) features[feature].append(content);
    for (const BuildIdEntry& entry : header.build_ids)
      objects_.push_back({entry.path, entry.id, entry.mode});
    std::filesystem::remove(
        std::filesystem::canonical(options_.path));  // the reader keeps its bytes
  }
  events.push_back({attr_, intel_pt::kSoftwareEventName, {event_id_}});
  Writer& writer =
      writer_.emplace(create_recording(options_, std::move(events), std::move(features)));

  using namespace intel_pt;
  std::array<u64, kPerCpu + 1> settings{};
  settings[kPmu] = kPmuType;
  settings[kTimeMultiplier] = 1;
  settings[kHasTimeZero] = 1;
  settings[kTscConfigBit] = kTscBit;
  settings[kNoReturnCompressionConfigBit] = kNoReturnCompressionBit;
  writer.add_auxtrace_info(kAuxtraceType, settings);
  if (!first_run) return;
  for (Record record; first_run->next(record);) {
    if (record.type() == RecordType::kCompressed) continue;  // its contents come next
    record.event ? writer.add(record.bytes()) : writer.add_uncompressed(record.bytes());
  }
  writer.flush();
}

u64 TraceFile::tick() { return time_ = std::max(time_ + 1, time_by(CLOCK_MONOTONIC)); }

template <class Write>
void TraceFile::guarded(const Write& write) {
  try {
    if (writer_ && failure_.empty()) write();
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

RecordOrigin TraceFile::origin(TaskId task, u64 time) const {
  return {task.pid, task.tid, time, event_id_};
}

void TraceFile::write_records() {
  guarded([&] { writer_->add(records_.bytes()); });
  records_.clear();
}

void TraceFile::add_name(TaskId task, std::string_view name, bool exec) {
  builder_.comm(origin(task, tick()), name, exec);
  write_records();
}

void TraceFile::add_fork(TaskId task, TaskId parent) {
  builder_.fork(origin(task, tick()), parent.pid, parent.tid);
  write_records();
}

void TraceFile::add_exit(TaskId task, TaskId parent) {
  builder_.exit(origin(task, tick()), parent.pid, parent.tid);
  write_records();
}

void TraceFile::add_mapping(u32 pid, u64 time, const MappingToWrite& mapping) {
  builder_.mmap2(origin({pid, pid}, time), mapping);
  write_records();
}

void TraceFile::add_code(u32 pid, u64 time, u64 address, Bytes code) {
  if (product_ != Product::kTrace) return;
  builder_.text_poke(origin({pid, pid}, time), address, code);
  write_records();
}

BuildId TraceFile::identify(u32 pid, const MappingToWrite& mapping) {
  if (!writer_ || !options_.collect_build_ids) return {};
  std::vector<HitObject> found{
      {.path = mapping.path, .pid = static_cast<i32>(pid), .start = mapping.start}};
  identify_objects(found);
  if (found.empty()) return {};
  const auto is_same = [&](const HitObject& known) {
    return known.path == mapping.path && known.build_id.matches(found[0].build_id);
  };
  if (std::ranges::none_of(objects_, is_same)) {
    objects_.push_back(found[0]);
    // At once: the file may not outlive the run, and the recorder may not reach its end.
    if (options_.fill_build_id_cache) cache_objects(*options_.diagnostics, found);
    writer_->set_feature(Feature::kBuildId, encode_build_ids(objects_));
  }
  return found[0].build_id;
}

AuxtraceSource TraceFile::start_stream(TaskId task) {
  builder_.itrace_start(origin(task, tick()));
  write_records();
  return {.reference = time_, .index = streams_++, .tid = task.tid};
}

void TraceFile::add_packets(AuxtraceSource& stream, Bytes packets) {
  guarded([&] { stream.offset += writer_->add_auxtrace(stream, packets); });
}

void TraceFile::add_count(TaskId task, u64 time, u64 address, std::span<const u64> callers,
                          u64 count) {
  records_.begin_record(RecordType::kSample, static_cast<u16>(CpuMode::kUser));
  records_.put<u64>(event_id_).put<u64>(address).put<u32>(task.pid).put<u32>(task.tid);
  records_.put<u64>(time).put<u64>(count).put<u64>(2 + callers.size());
  records_.put<u64>(context::kUser).put<u64>(address).words(callers).end_record();
  write_records();
}

void TraceFile::add_notes(TaskId task, const ThreadNotes& notes) {
  if (product_ != Product::kTrace) return;
  for (const ByteWriter& record : notes.records(event_id_, task.tid))
    guarded([&] { writer_->add_uncompressed(record.bytes()); });
}

void TraceFile::add_facts(const TwoRuns& facts) {
  ByteWriter record;
  facts.append_to(record, event_id_);
  guarded([&] { writer_->add_uncompressed(record.bytes()); });
}

u64 TraceFile::finish() {
  guarded([&] { writer_->flush(); });
  return writer_ ? writer_->bytes_written() : 0;
}

}  // namespace bt::record::exact_trace
