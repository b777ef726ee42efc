#pragma once

#include <array>
#include <deque>
#include <functional>

#include "formats/perfdata/record_cursor.h"

namespace bt::perfdata {

struct ReadStatistics {
  std::array<u64, 256> records{};  // by type; unknown types beyond it count at 0
  u64 samples_of_unknown_events = 0;
};

// Reads a recording in file, pipe or directory form, in the order in which it was written.
class Reader {
 public:
  // `path` is a file, a directory, an archive, or "-" for standard input. Errors name it.
  explicit Reader(const std::string& path);
  Reader(const Reader&) = delete;

  const std::string& name() const { return name_; }
  const Header& header() const { return header_; }

  // False at the end. Damage is skipped, and noted in problems().
  bool next(Record& record);
  // Holds the last record.
  const std::shared_ptr<const Chunk>& chunk() const { return *chunk_; }

  bool may_block() const {
    return early_.empty() && !parts_.empty() && parts_[0].cursor.may_block();
  }
  // From 0 to 1; always 0 on a pipe.
  double progress() const;
  const ReadStatistics& statistics() const { return statistics_; }
  // What kept parts of the recording from being read.
  const std::vector<std::string>& problems() const { return problems_; }
  // How many samples the bytes that were skipped or cut off may have held.
  u64 estimate_unread_samples() const;
  // The files that it consists of, by their names in an archive. None for a pipe.
  const auto& files() const { return files_; }

 private:
  struct Part {
    RecordCursor cursor;
    std::string name;
    u64 time = 0;
  };
  struct HeldRecord {
    Record record;
    std::shared_ptr<const Chunk> chunk;
  };

  void open(const std::string& path);
  void open_directory(const std::string& path);
  using FindFile = std::function<std::optional<MappedMemory>(const std::string& name)>;
  void open_parts(const FindFile& find);
  void open_archive(std::shared_ptr<const MappedMemory> file);
  void open_file(std::shared_ptr<const MappedMemory> file);
  void finish_part();
  void open_stream(FileDescriptor fd);
  void open_mapped(const std::shared_ptr<const MappedMemory>& file);
  void read_piped_header();
  bool next_uncounted(Record& record);
  bool next_of_parts(Record& record);
  void identify(Record& record) const;

  std::string name_;
  Header header_;
  std::vector<std::pair<std::string, std::shared_ptr<const MappedMemory>>> files_;
  std::vector<Part> parts_;
  size_t current_ = 0;
  u64 until_switch_ = 0;
  std::deque<HeldRecord> early_;  // read while looking for the end of a pipe's header
  std::shared_ptr<const Chunk> early_chunk_;
  const std::shared_ptr<const Chunk>* chunk_ = &early_chunk_;
  u64 total_bytes_ = 0;
  u64 finished_bytes_ = 0;
  u64 skipped_bytes_ = 0;
  u64 cut_off_bytes_ = 0;
  ReadStatistics statistics_;
  std::vector<std::string> problems_;
};

}  // namespace bt::perfdata
