#pragma once

#include <cstring>
#include <string>
#include <type_traits>

#include "base/build_id.h"
#include "base/types.h"
#include "formats/perfdata/attr.h"
#include "formats/perfdata/record.h"

// Records as the kernel would write them, for a recorder that makes its own.
namespace bt::perfdata {

// Builds records and feature sections, in this machine's byte order.
class ByteWriter {
 public:
  Bytes bytes() const { return as_bytes(data_); }
  size_t size() const { return data_.size(); }
  bool empty() const { return data_.empty(); }
  void clear() { data_.clear(); }

  // The type is always spelled out, so that a field's width never follows from its value's.
  template <class T>
  ByteWriter& put(std::type_identity_t<T> value) {
    static_assert(std::is_integral_v<T>);
    data_.append(reinterpret_cast<const char*>(&value), sizeof value);
    return *this;
  }
  template <class T>
  void put_at(size_t offset, std::type_identity_t<T> value) {
    std::memcpy(data_.data() + offset, &value, sizeof value);
  }
  ByteWriter& append(Bytes bytes) {
    data_.append(as_text(bytes));
    return *this;
  }
  ByteWriter& words(std::span<const u64> values) {
    return append({reinterpret_cast<const u8*>(values.data()), values.size_bytes()});
  }
  ByteWriter& zeros(size_t count) {
    data_.append(count, '\0');
    return *this;
  }
  // The text and at least one NUL, to a multiple of 8 bytes.
  ByteWriter& padded_string(std::string_view text) {
    return append(as_bytes(text)).zeros(8 - text.size() % 8);
  }
  // A string of a feature section, which starts with its padded length.
  ByteWriter& counted_string(std::string_view text) {
    return put<u32>(text.size() / 8 * 8 + 8).padded_string(text);
  }

  // A record's fields go between these two.
  ByteWriter& begin_record(RecordType type, u16 misc = 0) {
    record_start_ = size();
    return put<u32>(static_cast<u32>(type)).put<u16>(misc).put<u16>(0);
  }
  void end_record();

 private:
  std::string data_;
  size_t record_start_ = 0;
};

// Who a record is about, and when. An event's sample_type decides which parts are stored.
struct RecordOrigin {
  u32 pid = 0;
  u32 tid = 0;
  u64 time = 0;
  u64 id = 0;
  u32 cpu = 0;
};

struct MappingToWrite {
  u64 start = 0;
  u64 size = 0;
  u64 file_offset = 0;
  u32 major = 0;
  u32 minor = 0;
  u64 inode = 0;
  u32 protection = 0;  // PROT_*
  u32 flags = 0;       // MAP_*
  std::string path;
  CpuMode mode = CpuMode::kUser;
  BuildId build_id;  // if known, it is stored in place of the device and inode
};

// Appends to `out` records in the layout of one event.
class RecordBuilder {
 public:
  RecordBuilder(const Attr& attr, ByteWriter& out) : attr_(attr), out_(out) {}

  void comm(const RecordOrigin& origin, std::string_view name, bool exec);
  void mmap2(const RecordOrigin& origin, const MappingToWrite& mapping);
  // The older record, which perf expects for the kernel and its modules.
  void mmap(const RecordOrigin& origin, const MappingToWrite& mapping);
  void fork(const RecordOrigin& origin, u32 parent_pid, u32 parent_tid, u16 misc = 0);
  void exit(const RecordOrigin& origin, u32 parent_pid, u32 parent_tid);
  void itrace_start(const RecordOrigin& origin);
  // New code at `address`, where the old is not known.
  void text_poke(const RecordOrigin& origin, u64 address, Bytes code);
  void ksymbol(const RecordOrigin& origin, const KsymbolRecord& symbol);
  void lost(const RecordOrigin& origin, u64 count);

 private:
  void task(RecordType type, u16 misc, const RecordOrigin& origin, u32 parent_pid, u32 parent_tid);
  void end_with_identity(const RecordOrigin& origin);

  Attr attr_;
  ByteWriter& out_;
};

// perf_event_attr, `size` bytes long.
void append_attr(ByteWriter& out, const Attr& attr, u32 size);
// The smallest size that holds the attr. perf 6.1 refuses anything above 128.
u32 attr_size_for(const Attr& attr);

// An entry of the BUILD_ID feature, which is also a record of the pipe form.
void append_build_id(ByteWriter& out, const BuildId& id, std::string_view path, CpuMode mode);

}  // namespace bt::perfdata
