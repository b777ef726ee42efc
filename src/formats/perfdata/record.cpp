#include "formats/perfdata/record.h"

#include <sys/mman.h>

#include "base/text.h"

namespace bt::perfdata {

MmapRecord MmapRecord::parse(const Record& record) {
  ByteReader in = record.body();
  MmapRecord mmap{in.read<i32>(), in.read<i32>(), in.read<u64>(), in.read<u64>(), in.read<u64>()};
  mmap.executable = !(record.misc & misc::kMmapData);
  if (record.type() == RecordType::kMmap2) {
    if (record.misc & misc::kMmapBuildId) {
      const size_t size = std::min<size_t>(in.read<u8>(), BuildId::kRecordedSize);
      mmap.build_id = BuildId(in.skip(3).bytes(BuildId::kRecordedSize).first(size));
    } else {
      mmap.major = in.read<u32>();
      mmap.minor = in.read<u32>();
      mmap.inode = in.read<u64>();
      mmap.inode_generation = in.read<u64>();
    }
    mmap.protection = in.read<u32>();
    mmap.flags = in.read<u32>();
    if (mmap.protection != 0) mmap.executable = mmap.protection & PROT_EXEC;
  }
  mmap.path = in.padded_string(in.remaining());
  return mmap;
}

CommRecord CommRecord::parse(const Record& record) {
  ByteReader in = record.body();
  return {in.read<i32>(), in.read<i32>(), in.padded_string(in.remaining())};
}

TaskRecord TaskRecord::parse(const Record& record) {
  ByteReader in = record.body();
  return {in.read<i32>(), in.read<i32>(), in.read<i32>(), in.read<i32>(),
          in.remaining() >= 8 ? in.read<u64>() : 0};
}

KsymbolRecord KsymbolRecord::parse(const Record& record) {
  ByteReader in = record.body();
  return {in.read<u64>(), in.read<u32>(), (in.skip(2).read<u16>() & 1) != 0,
          in.padded_string(in.remaining())};
}

u64 lost_count(const Record& record) {
  return record.body().skip(record.type() == RecordType::kLost ? 8 : 0).read<u64>();
}

std::string_view record_type_name(RecordType type) {
  static const auto kernel = split(
      "MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START "
      "LOST_SAMPLES SWITCH SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE "
      "AUX_OUTPUT_HW_ID CALLCHAIN_DEFERRED",
      " ");
  static const auto recorder = split(
      "ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX AUXTRACE_INFO AUXTRACE "
      "AUXTRACE_ERROR THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND EVENT_UPDATE TIME_CONV "
      "FEATURE COMPRESSED FINISHED_INIT COMPRESSED2 BPF_METADATA",
      " ");
  const bool from_kernel = type < RecordType::kAttr;
  const auto& names = from_kernel ? kernel : recorder;
  const u32 index =
      static_cast<u32>(type) - (from_kernel ? 1 : static_cast<u32>(RecordType::kAttr));
  return index < names.size() ? names[index] : "";
}

}  // namespace bt::perfdata
