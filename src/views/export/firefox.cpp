// The Firefox Profiler's processed format, version 48. The profiler upgrades it on loading.
#include <absl/strings/ascii.h>

#include "base/interner.h"
#include "base/json_writer.h"
#include "views/export/formats.h"

namespace bt::exports {
namespace {

constexpr int kProcessedVersion = 48;
constexpr int kGeckoVersion = 29;
constexpr int kLibraryResource = 1;
constexpr double kNanosecondsPerMillisecond = 1e6;

enum Category : u8 { kOther, kUser, kKernel };

// Breakpad takes the first 16 bytes as a little-endian GUID, and appends an age of 0.
std::string breakpad_id(const BuildId& id) {
  std::string bytes(as_text(id.bytes()));
  bytes.resize(16, '\0');
  for (const auto& [begin, end] : {std::pair(0, 4), {4, 6}, {6, 8}})
    std::reverse(bytes.begin() + begin, bytes.begin() + end);
  std::string text = to_hex(as_bytes(bytes)) + '0';
  return absl::AsciiStrToUpper(text);
}

// A table is written as an object of columns.
class Table {
 public:
  static constexpr i64 kNull = INT64_MIN;

  static i64 unless_zero(i64 value) { return value ? value : kNull; }

  Table(std::initializer_list<std::string_view> columns) : columns_(columns) {}

  u32 size() const { return cells_.size() / columns_.size(); }
  u32 add(std::initializer_list<i64> row) {
    cells_.insert(cells_.end(), row);
    return size() - 1;
  }
  // Leaves the object open.
  JsonWriter& write(std::string_view name, JsonWriter& json) const {
    json.key(name).begin_object().member("length", size());
    for (size_t column = 0; column < columns_.size(); ++column) {
      json.key(columns_[column]).begin_array();
      for (size_t i = column; i < cells_.size(); i += columns_.size())
        cells_[i] == kNull ? json.null() : json.value(cells_[i]);
      json.end_array();
    }
    return json;
  }

 private:
  std::vector<std::string_view> columns_;
  std::vector<i64> cells_;
};

using Libraries = absl::flat_hash_map<const symbols::Object*, u32>;

// The tables of one thread.
class ThreadTables {
 public:
  ThreadTables(const profile::Profile& profile, const Libraries& libraries)
      : profile_(profile), libraries_(libraries) {}

  u32 add_stack(const profile::Stack& stack) {
    i64 prefix = Table::kNull;
    for (size_t i = stack.locations().size(); i-- > 0;) prefix = push(prefix, stack.locations()[i]);
    return prefix;
  }

  void write(JsonWriter& json) const {
    stacks_.write("stackTable", json).end_object();
    frames_.write("frameTable", json).end_object();
    const std::vector<bool> no(functions_.size());
    functions_.write("funcTable", json);
    json.key("isJS").array(no).key("relevantForJS").array(no).end_object();
    resources_.write("resourceTable", json).end_object();
    symbols_.write("nativeSymbols", json).end_object();
    Table({"data", "name", "startTime", "endTime", "phase", "category"})
        .write("markers", json)
        .end_object();
    json.key("stringArray").array(strings_.texts());
  }

 private:
  Category category_of(u32 location) const {
    const perfdata::CpuMode mode = profile_.locations[location].mode;
    return mode == perfdata::CpuMode::kUser     ? kUser
           : mode == perfdata::CpuMode::kKernel ? kKernel
                                                : kOther;
  }

  u32 push(i64 prefix, u32 location) {
    const auto [entry, is_new] = stack_numbers_.try_emplace({prefix, location});
    if (!is_new) return entry->second;
    const u32 outermost = add_frames(location);
    for (u32 i = 0; i < profile_.places[location].frame_count; ++i)
      prefix = stacks_.add({outermost + i, prefix, category_of(location), 0});
    return entry->second = prefix;
  }

  // Returns the outermost frame. Those inlined into it follow.
  u32 add_frames(u32 number) {
    const auto [entry, is_new] = frame_numbers_.try_emplace(number, frames_.size());
    if (!is_new) return entry->second;
    const profile::Location& location = profile_.locations[number];
    const profile::Place& place = profile_.places[number];
    const auto library = libraries_.find(location.object);
    i64 address = -1;
    i64 resource = -1;
    i64 symbol = Table::kNull;
    if (library != libraries_.end() && location.role == profile::Location::Role::kCode) {
      resource = add_resource(library->second, place);
      // Addresses count from the library's lowest segment, and have 32 bits.
      const symbols::ElfFile* file = location.object->files().any();
      const u64 base = file && !file->segments().empty() ? file->segments()[0].address : 0;
      if (place.address - base <= INT32_MAX) {
        address = static_cast<i64>(place.address - base) - location.is_return_address;
        if (place.symbol)
          symbol = add_symbol(library->second, place.address - base - place.symbol_offset, place);
      }
    }
    const std::span<const profile::Frame> frames = profile_.frames_at(number);
    for (size_t depth = 0; depth < frames.size(); ++depth) {
      const profile::Frame& frame = frames[frames.size() - 1 - depth];
      frames_.add({address, static_cast<i64>(depth), category_of(number), 0,
                   add_function(frame, resource), symbol, Table::kNull, Table::kNull,
                   Table::unless_zero(frame.line), Table::kNull});
    }
    return entry->second;
  }

  u32 add_resource(u32 library, const profile::Place& place) {
    const auto [entry, is_new] = resource_numbers_.try_emplace(library, resources_.size());
    if (is_new)
      resources_.add(
          {library, strings_(profile_.texts[place.object]), Table::kNull, kLibraryResource});
    return entry->second;
  }

  u32 add_symbol(u32 library, u32 address, const profile::Place& place) {
    const auto [entry, is_new] = symbol_numbers_.try_emplace({library, address}, symbols_.size());
    if (is_new)
      symbols_.add({library, address, strings_(profile_.texts[place.symbol]), Table::kNull});
    return entry->second;
  }

  u32 add_function(const profile::Frame& frame, i64 resource) {
    const u32 name =
        strings_(frame.function ? profile_.texts[frame.label(true)] : profile_.unnamed(frame));
    const auto [entry, is_new] =
        function_numbers_.try_emplace({name, frame.path, resource}, functions_.size());
    if (is_new)
      functions_.add({name, resource,
                      frame.path ? strings_(profile_.texts[frame.path]) : Table::kNull,
                      Table::unless_zero(frame.first_line), Table::kNull});
    return entry->second;
  }

  const profile::Profile& profile_;
  const Libraries& libraries_;
  StringTable strings_;
  Table stacks_{"frame", "prefix", "category", "subcategory"};
  Table frames_{"address",      "inlineDepth",   "category",       "subcategory", "func",
                "nativeSymbol", "innerWindowID", "implementation", "line",        "column"};
  Table functions_{"name", "resource", "fileName", "lineNumber", "columnNumber"};
  Table resources_{"lib", "name", "host", "type"};
  Table symbols_{"libIndex", "address", "name", "functionSize"};
  absl::flat_hash_map<std::pair<i64, u32>, u32> stack_numbers_;
  absl::flat_hash_map<u32, u32> frame_numbers_;
  absl::flat_hash_map<std::tuple<u32, u32, i64>, u32> function_numbers_;
  absl::flat_hash_map<u32, u32> resource_numbers_;
  absl::flat_hash_map<std::pair<u32, u32>, u32> symbol_numbers_;
};

class FirefoxWriter {
 public:
  FirefoxWriter(const profile::Profile& profile, WholeFile& file)
      : profile_(profile),
        event_(profile.event()),
        mean_period_(std::max(1.0, static_cast<double>(profile.total().period) /
                                       static_cast<double>(profile.total().samples))),
        file_(file) {}

  void write() {
    order_samples();
    json_.begin_object();
    write_meta();
    write_libraries();
    json_.key("pages").begin_array().end_array().key("threads").begin_array();
    for (std::span<const Sample> rest = samples_; !rest.empty();) {
      const auto end = std::ranges::find_if(
          rest, [&](const Sample& sample) { return sample.thread != rest[0].thread; });
      write_thread({rest.begin(), end});
      rest = {end, rest.end()};
    }
    json_.end_array().end_object();
    file_.drain(out_);
  }

 private:
  struct Sample {
    std::tuple<u32, i32, i32> thread;  // input, process and thread
    u64 time;
    const profile::Stack* stack;
  };

  void order_samples() {
    starts_.resize(profile_.inputs.size(), UINT64_MAX);
    for (const profile::Stack& stack : profile_.stacks) {
      const profile::Context& context = profile_.contexts[stack.context()];
      const u32 input = profile_.origin_of(stack.context()).input;
      samples_.push_back({{input, context.pid, context.tid}, context.time, &stack});
      starts_[input] = std::min(starts_[input], context.time);
    }
    const analysis::Ranking locations = analysis::rank_locations(profile_);
    const auto rank = [&](u32 location) { return locations.rank_of[location]; };
    std::ranges::sort(samples_, [&](const Sample& a, const Sample& b) {
      if (const auto order = std::tie(a.thread, a.time) <=> std::tie(b.thread, b.time); order != 0)
        return order < 0;
      return std::ranges::lexicographical_compare(a.stack->locations(), b.stack->locations(), {},
                                                  rank, rank);
    });
  }

  // The median time between a thread's samples, in milliseconds.
  double interval() const {
    std::vector<u64> gaps;
    for (size_t i = 1; i < samples_.size(); ++i)
      if (samples_[i].thread == samples_[i - 1].thread && samples_[i].time > samples_[i - 1].time)
        gaps.push_back(samples_[i].time - samples_[i - 1].time);
    if (gaps.empty()) return 1;
    std::ranges::nth_element(gaps, gaps.begin() + gaps.size() / 2);
    return static_cast<double>(gaps[gaps.size() / 2]) / kNanosecondsPerMillisecond;
  }

  void write_meta() {
    const profile::Input& input = profile_.inputs[0];
    const double start = 1000 * static_cast<double>(input.written) -
                         static_cast<double>(input.duration) / kNanosecondsPerMillisecond;
    json_.key("meta").begin_object();
    json_.member("version", kGeckoVersion).member("preprocessedProfileVersion", kProcessedVersion);
    json_.member("product", event_.name + " in " + input.name).member("importedFrom", "Backtrail");
    json_.member("oscpu", "Linux " + input.system).member("CPUName", input.processor);
    json_.member("arguments", input.command).member("startTime", std::max(0.0, start));
    json_.member("interval", interval()).member("processType", 0).member("stackwalk", 1);
    json_.member("symbolicated", true).member("usesOnlyOneStackType", true);
    json_.member("doesNotUseFrameImplementation", true).member("sourceCodeIsNotOnSearchfox", true);
    if (event_.attr.is_clock()) {
      json_.key("sampleUnits").begin_object().member("time", "ms").member("eventDelay", "ms");
      json_.member("threadCPUDelta", "µs").end_object();
    }
    json_.key("markerSchema").begin_array().end_array().key("categories").begin_array();
    for (const auto& [name, color] :
         {std::pair("Other", "grey"), {"User", "yellow"}, {"Kernel", "orange"}}) {
      json_.begin_object().member("name", name).member("color", color);
      json_.key("subcategories").array(std::array{"Other"}).end_object();
    }
    json_.end_array().end_object();
  }

  void write_libraries() {
    for (const profile::Location& location : profile_.locations)
      if (location.object) libraries_[location.object] = 0;
    json_.key("libs").begin_array();
    u32 count = 0;
    for (const symbols::Object* object : profile_.objects) {
      if (!libraries_.contains(object)) continue;
      libraries_[object] = count++;
      const BuildId id = build_id_of(*object);
      const std::string& path = object->identity().path;
      json_.begin_object().member("arch", "").member("path", path).member("debugPath", path);
      json_.member("name", object->short_name()).member("debugName", object->short_name());
      json_.member("breakpadId", breakpad_id(id));
      json_.member("codeId", id.empty() ? std::nullopt : std::optional(id.hex())).end_object();
    }
    json_.end_array();
  }

  // Every recording starts at 0: the clocks of two machines have nothing in common.
  double time_of(const Sample& sample) const {
    return static_cast<double>(sample.time - starts_[std::get<0>(sample.thread)]) /
           kNanosecondsPerMillisecond;
  }

  void write_thread(std::span<const Sample> samples) {
    const auto [input, pid, tid] = samples[0].thread;
    const std::string suffix = input ? fmt::format(".{}", input) : "";
    const std::string& name = profile_.origin_of(samples.back().stack->context()).comm;
    const std::string& process = process_names_.try_emplace({input, pid}, name).first->second;
    json_.begin_object().member("name", name).member("processName", process);
    json_.member("pid", std::to_string(pid) + suffix).member("tid", std::to_string(tid) + suffix);
    json_.member("isMainThread", pid == tid).member("processType", "default");
    json_.member("processStartupTime", 0).key("processShutdownTime").null();
    json_.member("registerTime", time_of(samples[0])).key("unregisterTime").null();
    json_.key("pausedRanges").begin_array().end_array();

    ThreadTables tables(profile_, libraries_);
    const auto column = [&](std::string_view key, const auto& cell) {
      json_.key(key).begin_array();
      for (const Sample& sample : samples) {
        json_.value(cell(sample));
        file_.drain_if_large(out_);
      }
      json_.end_array();
    };
    // The profiler knows weights in milliseconds or in samples: periods differ, so in mean ones.
    const bool is_time = event_.attr.is_clock() || event_.attr.is_off_cpu;
    const double unit = is_time ? kNanosecondsPerMillisecond : mean_period_;
    json_.key("samples").begin_object().member("length", samples.size());
    json_.member("weightType", is_time ? "tracing-ms" : "samples");
    column("stack", [&](const Sample& sample) { return tables.add_stack(*sample.stack); });
    column("time", [&](const Sample& sample) { return time_of(sample); });
    column("weight", [&](const Sample& sample) {
      return static_cast<double>(sample.stack->weight().period) / unit;
    });
    if (event_.attr.is_clock())
      column("threadCPUDelta",
             [](const Sample& sample) { return sample.stack->weight().period / 1000; });
    json_.end_object();
    tables.write(json_);
    json_.end_object();
    file_.drain(out_);
  }

  const profile::Profile& profile_;
  const perfdata::Event& event_;
  const double mean_period_;
  WholeFile& file_;
  TextBuffer out_;
  JsonWriter json_{out_};
  std::vector<Sample> samples_;
  std::vector<u64> starts_;  // by input
  Libraries libraries_;
  absl::flat_hash_map<std::pair<u32, i32>, std::string> process_names_;
};

}  // namespace

void write_firefox(const profile::Profile& profile, WholeFile& file) {
  FirefoxWriter(profile, file).write();
}

}  // namespace bt::exports
