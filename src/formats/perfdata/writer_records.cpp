#include "formats/perfdata/writer_records.h"

#include <sys/mman.h>

#include <limits>

#include "base/error.h"

namespace bt::perfdata {
namespace {

u16 misc_of(const MappingToWrite& mapping) {
  return static_cast<u16>(mapping.mode) | (mapping.protection & PROT_EXEC ? 0 : misc::kMmapData);
}

Bytes stored_part(const BuildId& id) {
  return id.bytes().first(std::min(id.bytes().size(), BuildId::kRecordedSize));
}

}  // namespace

void RecordBuilder::comm(const RecordOrigin& origin, std::string_view name, bool exec) {
  out_.begin_record(RecordType::kComm, exec ? misc::kCommExec : 0);
  out_.put<u32>(origin.pid).put<u32>(origin.tid).padded_string(name);
  end_with_identity(origin);
}

void RecordBuilder::mmap2(const RecordOrigin& origin, const MappingToWrite& mapping) {
  const Bytes id = stored_part(mapping.build_id);
  out_.begin_record(RecordType::kMmap2, misc_of(mapping) | (id.empty() ? 0 : misc::kMmapBuildId));
  out_.put<u32>(origin.pid).put<u32>(origin.tid);
  out_.put<u64>(mapping.start).put<u64>(mapping.size).put<u64>(mapping.file_offset);
  if (id.empty())
    out_.put<u32>(mapping.major).put<u32>(mapping.minor).put<u64>(mapping.inode).put<u64>(0);
  else
    out_.put<u8>(id.size()).zeros(3).append(id).zeros(BuildId::kRecordedSize - id.size());
  out_.put<u32>(mapping.protection).put<u32>(mapping.flags).padded_string(mapping.path);
  end_with_identity(origin);
}

void RecordBuilder::mmap(const RecordOrigin& origin, const MappingToWrite& mapping) {
  out_.begin_record(RecordType::kMmap, misc_of(mapping)).put<u32>(origin.pid).put<u32>(origin.tid);
  out_.put<u64>(mapping.start).put<u64>(mapping.size).put<u64>(mapping.file_offset);
  out_.padded_string(mapping.path);
  end_with_identity(origin);
}

void RecordBuilder::fork(const RecordOrigin& origin, u32 parent_pid, u32 parent_tid, u16 misc) {
  task(RecordType::kFork, misc, origin, parent_pid, parent_tid);
}

void RecordBuilder::exit(const RecordOrigin& origin, u32 parent_pid, u32 parent_tid) {
  task(RecordType::kExit, 0, origin, parent_pid, parent_tid);
}

void RecordBuilder::itrace_start(const RecordOrigin& origin) {
  out_.begin_record(RecordType::kItraceStart).put<u32>(origin.pid).put<u32>(origin.tid);
  end_with_identity(origin);
}

void RecordBuilder::text_poke(const RecordOrigin& origin, u64 address, Bytes code) {
  out_.begin_record(RecordType::kTextPoke, static_cast<u16>(CpuMode::kUser)).put<u64>(address);
  out_.put<u16>(0).put<u16>(code.size()).append(code).zeros(-(code.size() + 4) % 8);
  end_with_identity(origin);
}

void RecordBuilder::ksymbol(const RecordOrigin& origin, const KsymbolRecord& symbol) {
  constexpr u16 kBpf = 1;
  constexpr u16 kOutOfLine = 2;
  out_.begin_record(RecordType::kKsymbol).put<u64>(symbol.address).put<u32>(symbol.length);
  out_.put<u16>(symbol.name.starts_with("bpf_") ? kBpf : kOutOfLine).put<u16>(symbol.removed);
  out_.padded_string(symbol.name);
  end_with_identity(origin);
}

void RecordBuilder::lost(const RecordOrigin& origin, u64 count) {
  out_.begin_record(RecordType::kLost).put<u64>(origin.id).put<u64>(count);
  end_with_identity(origin);
}

void RecordBuilder::task(RecordType type, u16 misc, const RecordOrigin& origin, u32 parent_pid,
                         u32 parent_tid) {
  out_.begin_record(type, misc).put<u32>(origin.pid).put<u32>(parent_pid);
  out_.put<u32>(origin.tid).put<u32>(parent_tid).put<u64>(origin.time);
  end_with_identity(origin);
}

void RecordBuilder::end_with_identity(const RecordOrigin& origin) {
  if (attr_.is(AttrFlag::kSampleIdAll)) {
    if (attr_.samples(field::kTid)) out_.put<u32>(origin.pid).put<u32>(origin.tid);
    if (attr_.samples(field::kTime)) out_.put<u64>(origin.time);
    if (attr_.samples(field::kId)) out_.put<u64>(origin.id);
    if (attr_.samples(field::kStreamId)) out_.put<u64>(origin.id);
    if (attr_.samples(field::kCpu)) out_.put<u32>(origin.cpu).put<u32>(0);
    if (attr_.samples(field::kIdentifier)) out_.put<u64>(origin.id);
  }
  out_.end_record();
}

u32 attr_size_for(const Attr& attr) { return attr.config3 ? 136 : 128; }

void append_attr(ByteWriter& out, const Attr& attr, u32 size) {
  ByteWriter whole;
  whole.put<u32>(static_cast<u32>(attr.type)).put<u32>(size).put<u64>(attr.config);
  whole.put<u64>(attr.sample_period).put<u64>(attr.sample_type).put<u64>(attr.read_format);
  whole.put<u64>(attr.flags).put<u32>(attr.wakeup_events).put<u32>(attr.breakpoint_type);
  whole.put<u64>(attr.config1).put<u64>(attr.config2).put<u64>(attr.branch_sample_type);
  whole.put<u64>(attr.sample_regs_user).put<u32>(attr.sample_stack_user).put<i32>(attr.clock_id);
  whole.put<u64>(attr.sample_regs_intr).put<u32>(attr.aux_watermark);
  whole.put<u16>(attr.sample_max_stack).zeros(2).put<u32>(attr.aux_sample_size).zeros(4);
  whole.put<u64>(attr.sig_data).put<u64>(attr.config3).zeros(size);
  out.append(whole.bytes().first(size));
}

void append_build_id(ByteWriter& out, const BuildId& id, std::string_view path, CpuMode mode) {
  constexpr i32 kHostMachine = -1;
  const Bytes stored = stored_part(id);
  out.begin_record(RecordType::kBuildId, static_cast<u16>(mode) | misc::kBuildIdSize);
  out.put<i32>(kHostMachine).append(stored).zeros(BuildId::kRecordedSize - stored.size());
  out.put<u8>(stored.size()).zeros(3).padded_string(path).zeros(4).end_record();
}

void ByteWriter::end_record() {
  const size_t length = size() - record_start_;
  if (length > std::numeric_limits<u16>::max())
    fail("a record of {} bytes is too large for perf.data", length);
  put_at<u16>(record_start_ + 6, length);
}

}  // namespace bt::perfdata
