#pragma once

#include <map>
#include <memory>
#include <vector>

#include "base/file.h"
#include "formats/perfdata/attr.h"
#include "formats/perfdata/writer_records.h"

struct ZSTD_CCtx_s;

namespace bt::perfdata {

struct EventToWrite {
  Attr attr;
  std::string name;
  std::vector<u64> ids;  // at least one: perf finds an event's name by its first id
};

// The encoded content of each feature section.
using FeatureSections = std::map<Feature, ByteWriter>;

// Which hardware buffer, real or imitated, a piece of trace data comes from.
struct AuxtraceSource {
  u64 offset = 0;     // of the piece in that buffer's stream
  u64 reference = 0;  // orders pieces of different buffers
  u32 index = 0;      // of the buffer
  u32 tid = ~u32{0};
  u32 cpu = ~u32{0};
};

// Writes perf.data. After each flush() a file is whole, features included, so a recorder that is
// killed or meets a full disk leaves a recording that ends at its last flush.
class Writer {
 public:
  struct Options {
    std::string name;           // for error messages
    bool pipe = false;          // the form that needs no seeking
    int compression_level = 0;  // zstd's; 0 for none
  };

  // EVENT_DESC, BRANCH_STACK, COMPRESSED and AUXTRACE are added to `features` where they apply.
  Writer(FileDescriptor fd, Options options, std::vector<EventToWrite> events,
         FeatureSections features);

  // Whole records, of the kernel's types. Only these are compressed.
  void add(Bytes records);
  // Whole records, of the recorder's types.
  void add_uncompressed(Bytes records);
  void add_auxtrace_info(u32 type, std::span<const u64> settings);
  // Pads the data to a multiple of 8 with zeros, and returns the padded size.
  u64 add_auxtrace(const AuxtraceSource& source, Bytes data);
  // Promises that no later record is older than the newest one of the round before this.
  void finish_round();
  // For what is known only late. In a pipe, BUILD_ID becomes records, and others come too late for
  // most readers.
  void set_feature(Feature feature, ByteWriter content);

  // Throws if the output fails; what earlier flushes wrote stays whole. Nothing is written after.
  void flush();
  bool is_pipe() const { return options_.pipe; }
  bool failed() const { return failed_; }
  u64 bytes_written() const { return data_start_ + data_size_; }

 private:
  void start_file(std::span<const EventToWrite> events, u32 attr_size);
  void start_pipe(std::span<const EventToWrite> events, u32 attr_size);
  void add_feature_records(Feature feature, Bytes content);
  void compress_pending();
  void flush_if_large();
  bool write_at(u64 offset, Bytes bytes);
  bool write_header(bool with_features);
  bool write_features();

  FileDescriptor fd_;
  Options options_;
  FeatureSections features_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> zstd_;
  ByteWriter to_compress_;
  ByteWriter to_write_;
  std::vector<u64> auxtrace_offsets_;
  u64 attr_entry_size_ = 0;
  u64 attrs_start_ = 0;
  u64 data_start_ = 0;
  u64 data_size_ = 0;
  u64 size_before_compression_ = 0;
  u64 size_after_compression_ = 0;
  bool failed_ = false;
};

}  // namespace bt::perfdata
