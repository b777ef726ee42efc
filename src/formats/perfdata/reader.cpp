#include "formats/perfdata/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <ctime>
#include <system_error>

#include "base/error.h"
#include "formats/archive/archive.h"
#include "formats/perfdata/header.h"

namespace bt::perfdata {
namespace {

constexpr u64 kRecordsPerTurn = 256;
constexpr size_t kMaxParts = 16384;
constexpr size_t kMaxEarlyRecords = size_t{1} << 20;

[[noreturn]] void fail_with_errno() { throw Error(std::generic_category().message(errno)); }

// The file form keeps its descriptions at the end, so from a pipe it has to be stored first.
std::shared_ptr<const MappedMemory> spool(ByteStream& stream) {
  constexpr std::string_view kName = "a temporary file";
  const FileDescriptor fd = create_unnamed_file();
  for (Bytes bytes = stream.peek(1); !bytes.empty(); bytes = stream.peek(1)) {
    if (!write_all(fd.get(), bytes)) fail_errno(kName);
    stream.consume(bytes.size());
  }
  return std::make_shared<MappedMemory>(MappedMemory::of_file(fd.get(), stream.consumed(), kName));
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
  open_file(
      std::make_shared<MappedMemory>(MappedMemory::of_file(fd.get(), status.st_size, "mmap")));
}

void Reader::open_file(std::shared_ptr<const MappedMemory> file) {
  if (archive::Archive::recognises(file->bytes())) return open_archive(std::move(file));
  open_mapped(file);
  files_.emplace_back(archive::kRecordingName, std::move(file));
}

void Reader::open_archive(std::shared_ptr<const MappedMemory> file) {
  header_.archive = std::make_shared<archive::Archive>(std::move(file));
  const archive::Archive& packed = *header_.archive;
  if (!packed.is_whole()) problems_.emplace_back("the archive is cut short or damaged");
  const std::string name(archive::kRecordingName);
  if (std::optional<MappedMemory> single = packed.salvage(name))
    return open_mapped(
        files_.emplace_back(name, std::make_shared<MappedMemory>(std::move(*single))).second);
  if (!packed.salvage(name + "/data")) fail("it is an archive without a recording named {}", name);
  open_parts([&](const std::string& part) { return packed.salvage(name + "/" + part); });
}

void Reader::open_directory(const std::string& path) {
  struct stat status {};
  if (stat((path + "/data").c_str(), &status) == 0) header_.modified = status.st_mtime;
  open_parts([&](const std::string& part) {
    std::optional<MappedMemory> mapped = map_regular_file(path + "/" + part);
    if (!mapped && errno != ENOENT && part != "data") fail_errno(part);
    return mapped;
  });
}

void Reader::open_parts(const FindFile& find) {
  const auto open_part = [&](const std::string& name) -> std::shared_ptr<const MappedMemory> {
    std::optional<MappedMemory> found = find(name);
    if (!found) return nullptr;
    return files_
        .emplace_back(fmt::format("{}/{}", archive::kRecordingName, name),
                      std::make_shared<MappedMemory>(std::move(*found)))
        .second;
  };
  const auto main = open_part("data");
  if (!main) fail("it is a directory without a recording: it has no readable file named data");
  open_mapped(main);
  for (size_t number = 0;; ++number) {
    const std::string name = fmt::format("data.{}", number);
    const auto file = open_part(name);
    if (!file) break;
    if (number == kMaxParts) fail("it has more than {} files", kMaxParts);
    total_bytes_ += file->bytes().size();
    parts_.push_back({{stream_of_mapping(file, file->bytes()), header_, 0}, name});
  }
}

void Reader::open_stream(FileDescriptor fd) {
  std::unique_ptr<ByteStream> stream = stream_of_pipe(std::move(fd));
  if (archive::Archive::recognises(stream->peek(kPipeHeaderSize))) return open_file(spool(*stream));
  read_magic(stream->peek(kPipeHeaderSize), header_);
  if (!header_.piped) return open_file(spool(*stream));
  stream->consume(kPipeHeaderSize);
  parts_.push_back({{std::move(stream), header_, 0}});
}

void Reader::open_mapped(const std::shared_ptr<const MappedMemory>& file) {
  read_magic(file->bytes(), header_);
  const Bytes records = header_.piped ? file->bytes().subspan(kPipeHeaderSize)
                                      : read_file_header(file->bytes(), header_, problems_);
  total_bytes_ += records.size();
  if (header_.data_size > records.size()) cut_off_bytes_ = header_.data_size - records.size();
  const u64 start = records.data() - file->bytes().data();
  parts_.push_back({{stream_of_mapping(file, records), header_, start}});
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
    finish_part();
  }
  return false;
}

void Reader::finish_part() {
  const Part& part = parts_[current_];
  const RecordCursor::Damage& damage = part.cursor.damage();
  const std::string of_part = part.name.empty() ? "" : " of " + part.name;
  if (!damage.inflating_error.empty()) problems_.push_back(damage.inflating_error);
  if (damage.places)
    problems_.push_back(fmt::format(
        "skipped {} in {}, from byte {}{} on, where {}", counted(damage.bytes, "byte"),
        counted(damage.places, "damaged place"), damage.first_offset, of_part, damage.first_cause));
  if (damage.cut_bytes && !cut_off_bytes_)
    problems_.push_back(fmt::format("the last record{} is cut short", of_part));
  skipped_bytes_ += damage.bytes + damage.cut_bytes;
  finished_bytes_ += part.cursor.consumed();
  chunk_ = &early_chunk_;
  parts_.erase(parts_.begin() + current_);
  until_switch_ = 0;
}

u64 Reader::estimate_unread_samples() const {
  if (finished_bytes_ <= skipped_bytes_) return 0;
  const double unread = static_cast<double>(skipped_bytes_) + static_cast<double>(cut_off_bytes_);
  const auto samples =
      static_cast<double>(statistics_.records[static_cast<u8>(RecordType::kSample)]);
  return static_cast<u64>(std::min(
      1e18, std::ceil(unread * samples / static_cast<double>(finished_bytes_ - skipped_bytes_))));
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
