#include "replay/stream/trace_cache.h"

#include <filesystem>

#include "base/byte_reader.h"
#include "replay/trace/trace.h"

// A file holds the number of branches, the objects with the stamps of their files, and the answer.
namespace bt::stream {
namespace {

constexpr u64 kMostBytesOfAnswers = u64{256} << 20;
// A shorter trace is decoded in the time that it takes to start.
constexpr u64 kShortestTrace = 1 << 20;

std::string stamp_of_files(const symbols::ObjectFiles& files) {
  std::string stamp;
  for (const symbols::ElfFile* file : {files.binary, files.debug, files.symbols}) {
    std::string part = file ? stamp_of_file(file->path()) : "none";
    // The vDSO can come from memory.
    if (part.empty()) part = std::to_string(std::hash<std::string_view>()(as_text(file->bytes())));
    stamp += part + ' ';
  }
  return stamp;
}

// It changes the mappings themselves, and may have come or grown since.
bool names_jit_dump(const symbols::Object& object) {
  return object.identity().kind == symbols::ObjectIdentity::Kind::kJitDump;
}

}  // namespace

TraceCache::TraceCache(const Recording& recording, std::string name, std::string stamp)
    : recording_(recording),
      folder_("traces", kMostBytesOfAnswers),
      name_(std::move(name)),
      stamp_(std::move(stamp)),
      thread_names_(recording.machine().names().size()) {}

std::optional<TraceCache> TraceCache::of(const Recording& recording, std::string_view question) {
  const process::ObjectTable& objects = recording.machine().objects();
  const std::string reading = recording.stamp();
  const std::string program = stamp_of_file("/proc/self/exe");
  if (!objects.search().uses_cache || objects.search().archive || reading.empty() ||
      program.empty() || std::ranges::any_of(objects.all(), names_jit_dump) ||
      recording.trace()->size() < kShortestTrace)
    return std::nullopt;
  std::error_code ignored;
  const std::string asked = fmt::format(
      "{} {} {}", std::filesystem::absolute(recording.reader().name(), ignored).string(),
      static_cast<int>(recording.trace_view()), question);
  return TraceCache(recording, fmt::format("{:016x}", std::hash<std::string>()(asked)),
                    fmt::format("{} {} {}", program, reading, asked));
}

std::optional<std::string> TraceCache::load() const try {
  const std::optional<std::string> stored = folder_.read(name_, stamp_);
  if (!stored) return std::nullopt;
  const std::deque<symbols::Object>& objects = recording_.machine().objects().all();
  ByteReader in(as_bytes(*stored));
  const u64 branches = in.uleb();
  for (u64 count = in.uleb(); count > 0; --count) {
    const u64 id = in.uleb();
    if (id >= objects.size() || as_text(in.bytes(in.uleb())) != stamp_of_files(objects[id].files()))
      return std::nullopt;
  }
  recording_.trace()->skip(branches);
  return std::string(as_text(in.rest()));
} catch (const Error&) {
  return std::nullopt;
}

void TraceCache::store(std::string_view answer) const {
  // Each of these is found only by decoding, and has to be found again.
  const RecordingTotals totals = recording_.totals();
  if (!totals.gaps.empty() || totals.damaged_records ||
      recording_.machine().names().size() != thread_names_ || recording_.stamp().empty())
    return;
  std::vector<const symbols::Object*> opened;
  for (const symbols::Object& object : recording_.machine().objects().all())
    if (object.has_sought_files()) opened.push_back(&object);
  std::string out;
  const auto put = [&](u64 number) { write_uleb(std::back_inserter(out), number); };
  put(totals.traced_branches);
  put(opened.size());
  for (const symbols::Object* object : opened) {
    const std::string stamp = stamp_of_files(object->files());
    put(object->id());
    put(stamp.size());
    out += stamp;
  }
  folder_.write(name_, stamp_, out.append(answer));
}

}  // namespace bt::stream
