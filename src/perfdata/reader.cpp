#include "perfdata/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <system_error>

#include "base/error.h"
#include "perfdata/features.h"
#include "perfdata/file_header.h"

namespace bt::perfdata {
namespace {

constexpr u64 kRecordsPerTurn = 256;
constexpr size_t kMaxEarlyRecords = size_t{1} << 20;

[[noreturn]] void fail_with_errno() { throw Error(std::generic_category().message(errno)); }

// The file form keeps its descriptions at the end, so from a pipe it has to be stored first.
std::shared_ptr<const MappedMemory> spool(ByteStream& stream) {
  const char* folder = std::getenv("TMPDIR");
  std::string path = std::string(folder && *folder ? folder : "/tmp") + "/backtrail-XXXXXX";
  const FileDescriptor fd(mkostemp(path.data(), O_CLOEXEC));
  if (!fd) fail_errno(path);
  unlink(path.c_str());
  for (Bytes bytes = stream.peek(1); !bytes.empty(); bytes = stream.peek(1)) {
    if (!write_all(fd.get(), bytes)) fail_errno(path);
    stream.consume(bytes.size());
  }
  return std::make_shared<MappedMemory>(MappedMemory::of_file(fd.get(), stream.consumed(), path));
}

bool ends_piped_header(RecordType type) {
  using enum RecordType;
  return type == kSample || type == kAuxtrace || type == kFinishedInit;
}

}  // namespace

Reader::Reader(const std::string& path) : name_(path == "-" ? "standard input" : path) {
  try {
    open(path);
    if (header_.piped) read_piped_header();
    if (header_.events.empty())
      fail("{}", problems_.empty() ? "it describes no events" : problems_.front());
    for (const std::string& feature : apply_features(header_))
      problems_.push_back("its list of " + feature + " is damaged");
  } catch (const Error& error) {
    fail("{}: {}", name_, error.what());
  }
}

void Reader::open(const std::string& path) {
  FileDescriptor fd(path == "-" ? dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (!fd || fstat(fd.get(), &status) != 0) fail_with_errno();
  header_.modified = S_ISREG(status.st_mode) ? status.st_mtime : std::time(nullptr);
  if (S_ISDIR(status.st_mode)) return open_directory(path);
  if (isatty(fd.get())) fail("it is a terminal, not a recording");
  if (!S_ISREG(status.st_mode)) return open_stream(std::move(fd));
  open_mapped(
      std::make_shared<MappedMemory>(MappedMemory::of_file(fd.get(), status.st_size, "mmap")));
}

void Reader::open_directory(const std::string& path) {
  auto main = map_regular_file(path + "/data");
  if (!main) fail("it is a directory without a recording: it has no readable file named data");
  struct stat status {};
  if (stat((path + "/data").c_str(), &status) == 0) header_.modified = status.st_mtime;
  open_mapped(std::make_shared<MappedMemory>(std::move(*main)));
  for (int number = 0;; ++number) {
    const std::string part = fmt::format("data.{}", number);
    auto mapped = map_regular_file(fmt::format("{}/{}", path, part));
    if (!mapped && errno == ENOENT) break;
    if (!mapped) fail_errno(part);
    const auto file = std::make_shared<MappedMemory>(std::move(*mapped));
    total_bytes_ += file->bytes().size();
    parts_.push_back({{stream_of_mapping(file, file->bytes()), header_.swapped, 0}, part});
  }
}

void Reader::open_stream(FileDescriptor fd) {
  std::unique_ptr<ByteStream> stream = stream_of_pipe(std::move(fd));
  read_magic(stream->peek(kPipeHeaderSize), header_);
  if (!header_.piped) return open_mapped(spool(*stream));
  stream->consume(kPipeHeaderSize);
  parts_.push_back({{std::move(stream), header_.swapped, 0}});
}

void Reader::open_mapped(const std::shared_ptr<const MappedMemory>& file) {
  read_magic(file->bytes(), header_);
  const Bytes records = header_.piped ? file->bytes().subspan(kPipeHeaderSize)
                                      : read_file_header(file->bytes(), header_, problems_);
  total_bytes_ += records.size();
  const u64 start = records.data() - file->bytes().data();
  parts_.push_back({{stream_of_mapping(file, records), header_.swapped, start}});
}

void Reader::read_piped_header() {
  Record record;
  while (early_.size() < kMaxEarlyRecords && next_of_parts(record)) {
    early_.push_back({record, chunk()});
    if (ends_piped_header(record.type())) break;
    try {
      apply_header_record(record.type(), record.bytes(), header_);
    } catch (const Error& error) {
      fail("a {} record is damaged: {}", record_type_name(record.type()), error.what());
    }
  }
}

// A directory has a file for each recording thread. Reading on in the one that lags keeps the
// stream nearly in order, so that sorting it needs little memory.
bool Reader::next_of_parts(Record& record) {
  while (!parts_.empty()) {
    if (until_switch_-- == 0) {
      until_switch_ = kRecordsPerTurn;
      current_ = std::ranges::min_element(parts_, {}, &Part::time) - parts_.begin();
    }
    Part& part = parts_[current_];
    try {
      if (part.cursor.next(record)) {
        chunk_ = &part.cursor.chunk();
        return true;
      }
    } catch (const Error& error) {
      problems_.push_back(fmt::format("reading stopped at byte {}{}{}: {}", part.cursor.offset(),
                                      part.name.empty() ? "" : " of ", part.name, error.what()));
    }
    finished_bytes_ += part.cursor.consumed();
    chunk_ = &early_chunk_;
    parts_.erase(parts_.begin() + current_);
    until_switch_ = 0;
  }
  return false;
}

bool Reader::next_uncounted(Record& record) {
  if (early_.empty()) [[likely]] {
    if (!next_of_parts(record)) return false;
    identify(record);
    if (record.time) parts_[current_].time = record.time;
    return true;
  }
  record = early_.front().record;
  early_chunk_ = std::move(early_.front().chunk);
  chunk_ = &early_chunk_;
  early_.pop_front();
  identify(record);
  return true;
}

bool Reader::next(Record& record) {
  while (next_uncounted(record)) {
    ++statistics_.records[record.type_number];
    if (record.event || record.type() != RecordType::kSample) return true;
    ++statistics_.samples_of_unknown_events;
  }
  return false;
}

void Reader::identify(Record& record) const {
  record.event = nullptr;
  record.time = 0;
  if (record.type_number == 0 || record.type() >= RecordType::kAttr) return;
  const bool is_sample = record.type() == RecordType::kSample;
  const Event* event = record.event = header_.event_of(record.bytes(), is_sample);
  if (!event || event->time_offset == 0) return;
  size_t offset = event->time_offset;
  if (!is_sample) {
    if (event->trailer_size == 0 || record.size < kRecordHeaderSize + event->trailer_size) return;
    offset = record.size - event->trailer_size + (event->tid_offset ? 8 : 0);
  }
  if (offset + 8 <= record.size) record.time = load<u64>(record.data + offset, record.swapped);
  if (record.time == UINT64_MAX) record.time = 0;
}

double Reader::progress() const {
  u64 done = finished_bytes_;
  for (const Part& part : parts_) done += part.cursor.consumed();
  return total_bytes_ ? static_cast<double>(done) / static_cast<double>(total_bytes_) : 0;
}

}  // namespace bt::perfdata
