#pragma once

#include "formats/perfdata/header.h"

namespace bt::perfdata {

// A view of one record. The parsers below throw Error when it is too short for its fields.
struct Record {
  const u8* data = nullptr;
  const Event* event = nullptr;  // null for the recorder's own types
  u64 time = 0;                  // 0 when it has none
  u32 size = 0;                  // with the payload that follows some types
  u16 misc = 0;
  u8 type_number = 0;  // 0 for numbers that do not fit, which are all unknown
  bool swapped = false;

  RecordType type() const { return RecordType{type_number}; }
  CpuMode cpu_mode() const { return static_cast<CpuMode>(misc & misc::kCpuModeMask); }
  Bytes bytes() const { return {data, size}; }
  // What follows the record header.
  ByteReader body() const { return ByteReader(bytes().subspan(kRecordHeaderSize), swapped); }
};

struct MmapRecord {
  i32 pid = 0;
  i32 tid = 0;
  u64 start = 0;
  u64 length = 0;
  u64 file_offset = 0;
  std::string_view path;
  bool executable = false;
  // The rest is in MMAP2 only, which has either a build id or the device and inode.
  BuildId build_id;
  u32 major = 0;
  u32 minor = 0;
  u64 inode = 0;
  u64 inode_generation = 0;
  u32 protection = 0;
  u32 flags = 0;

  static MmapRecord parse(const Record& record);
};

struct CommRecord {
  i32 pid = 0;
  i32 tid = 0;
  std::string_view name;

  static CommRecord parse(const Record& record);
};

// FORK and EXIT.
struct TaskRecord {
  i32 pid = 0;
  i32 parent_pid = 0;
  i32 tid = 0;
  i32 parent_tid = 0;
  u64 time = 0;

  static TaskRecord parse(const Record& record);
};

// Kernel code that is in no file, such as a BPF program.
struct KsymbolRecord {
  u64 address = 0;
  u32 length = 0;
  bool removed = false;
  std::string_view name;

  static KsymbolRecord parse(const Record& record);
};

// The count of a LOST or LOST_SAMPLES record.
u64 lost_count(const Record& record);

// The name that perf's statistics use; empty for an unknown type.
std::string_view record_type_name(RecordType type);

}  // namespace bt::perfdata
