#include "record/x86/exact_trace/trace_file.h"

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "formats/perfdata/intel_pt.h"

namespace bt::record::exact_trace {
namespace {

using namespace perfdata;

constexpr u32 kPmuType = 8;  // any number above the kernel's fixed ones
constexpr u64 kEventId = 1;

Attr trace_attr() {
  using enum AttrFlag;
  Attr attr;
  attr.type = static_cast<EventType>(kPmuType);
  attr.config = intel_pt::kTscBit;
  attr.sample_period = 1;
  // No sample is stored, but perf gives those that it synthesizes only the fields named here.
  attr.sample_type = field::kIp | field::kTid | field::kTime | field::kAddr | field::kIdentifier;
  for (const AttrFlag flag : {kExcludeKernel, kExcludeHypervisor, kSampleIdAll})
    attr.flags |= u64{1} << static_cast<int>(flag);
  return attr;
}

}  // namespace

TraceFile::TraceFile(const OutputOptions& options)
    : options_(options),
      attr_(trace_attr()),
      writer_(create_recording(options, {{attr_, intel_pt::kSoftwareEventName, {kEventId}}})),
      builder_(attr_, records_) {
  using namespace intel_pt;
  std::array<u64, kPerCpu + 1> settings{};
  settings[kPmu] = kPmuType;
  settings[kTimeMultiplier] = 1;
  settings[kHasTimeZero] = 1;
  settings[kTscConfigBit] = kTscBit;
  settings[kNoReturnCompressionConfigBit] = kNoReturnCompressionBit;
  writer_.add_auxtrace_info(kAuxtraceType, settings);
}

u64 TraceFile::tick() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return time_ = std::max<u64>(time_ + 1, now.tv_sec * u64{1'000'000'000} + now.tv_nsec);
}

template <class Write>
void TraceFile::guarded(const Write& write) {
  try {
    if (failure_.empty()) write();
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

RecordOrigin TraceFile::origin(TaskId task, u64 time) const {
  return {task.pid, task.tid, time, kEventId};
}

void TraceFile::write_records() {
  guarded([&] { writer_.add(records_.bytes()); });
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
  builder_.text_poke(origin({pid, pid}, time), address, code);
  write_records();
}

BuildId TraceFile::identify(u32 pid, const MappingToWrite& mapping) {
  if (!options_.collect_build_ids) return {};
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
    writer_.set_feature(Feature::kBuildId, encode_build_ids(objects_));
  }
  return found[0].build_id;
}

AuxtraceSource TraceFile::start_stream(TaskId task) {
  builder_.itrace_start(origin(task, tick()));
  write_records();
  return {.reference = time_, .index = streams_++, .tid = task.tid};
}

void TraceFile::add_packets(AuxtraceSource& stream, Bytes packets) {
  guarded([&] { stream.offset += writer_.add_auxtrace(stream, packets); });
}

u64 TraceFile::finish() {
  guarded([&] { writer_.flush(); });
  return writer_.bytes_written();
}

}  // namespace bt::record::exact_trace
