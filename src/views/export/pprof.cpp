// The message `Profile` of pprof's profile.proto, gzipped.
#include "base/compression.h"
#include "base/interner.h"
#include "views/export/formats.h"
#include "views/export/pprof_fields.h"

namespace bt::exports {
namespace {

using namespace pprof;

// One segment of a binary, as if loaded where it was linked: exports of one build then agree.
struct Mapping {
  const symbols::Object* object = nullptr;
  u64 shift = 0;  // address less offset
  u64 first_offset = UINT64_MAX;
  u64 last_offset = 0;
  bool has_functions = false;
  bool has_lines = false;
};

class PprofWriter {
 public:
  explicit PprofWriter(const profile::Profile& profile)
      : profile_(profile),
        locations_(analysis::rank_locations(profile)),
        location_ids_(locations_.examples.size()) {}

  std::string write() {
    strings_("");
    write_types();
    write_samples();
    // Ranks follow the order of mapping, so the main binary comes first, as pprof expects.
    for (u32 rank = 0; rank < location_ids_.size(); ++rank)
      if (location_ids_[rank]) write_location(location_ids_[rank], locations_.examples[rank]);
    write_mappings();
    write_times();
    for (const std::string& text : strings_.texts()) out_.add_string(of_profile::kString, text);
    return gzipped(bytes_);
  }

 private:
  void write_value_type(Tag tag, std::string_view type, std::string_view unit) {
    pbf_writer out(out_, tag);
    out.add_int64(of_value_type::kType, strings_(type));
    out.add_int64(of_value_type::kUnit, strings_(unit));
  }

  // Each event has two values: its samples, then its period.
  void write_types() {
    columns_.resize(profile_.events.size(), SIZE_MAX);
    for (const profile::Stack& stack : profile_.stacks) columns_[profile_.event_of(stack)] = 0;
    const bool is_alone = std::ranges::count(columns_, 0) == 1;
    for (size_t number = 0; number < columns_.size(); ++number) {
      if (columns_[number] == SIZE_MAX) continue;
      const perfdata::Event& event = profile_.events[number];
      // Continuous profilers know time on the CPU by this name.
      const std::string type = is_alone && event.attr.is_clock() ? "cpu" : event.name;
      const std::string_view unit =
          event.attr.is_clock() || event.attr.is_off_cpu ? "nanoseconds" : "count";
      write_value_type(of_profile::kSampleType, is_alone ? "samples" : type + "_samples", "count");
      write_value_type(of_profile::kSampleType, type, unit);
      columns_[number] = std::exchange(value_count_, value_count_ + 2);
      if (columns_[number] > 0) continue;
      const profile::Weight& total = profile_.totals[number];
      write_value_type(of_profile::kPeriodType, type, unit);
      out_.add_uint64(of_profile::kPeriod, total.period / total.samples);
      out_.add_int64(of_profile::kDefaultSampleType, strings_(type));
    }
  }

  void write_samples() {
    const analysis::Ranking contexts = analysis::rank_contexts(profile_);
    const analysis::SpelledStacks stacks(profile_.stacks, [&](const auto& stack, auto& words) {
      words.assign({contexts.rank_of[stack.context()]});
      for (const u32 location : stack.locations()) words.push_back(locations_.rank_of[location]);
    });
    u32 locations_used = 0;
    std::vector<u64> numbers;
    for (const auto* row : stacks.rows()) {
      pbf_writer out(out_, of_profile::kSample);
      numbers.clear();
      for (const u32 rank : row->sequence.subspan(1)) {
        if (!location_ids_[rank]) location_ids_[rank] = ++locations_used;
        numbers.push_back(location_ids_[rank]);
      }
      out.add_packed_uint64(of_sample::kLocations, numbers.begin(), numbers.end());

      const u32 context = contexts.examples[row->sequence[0]];
      const size_t column = columns_[profile_.contexts[context].event];
      numbers.assign(value_count_, 0);
      numbers[column] = row->value.weight.samples;
      numbers[column + 1] = row->value.weight.period;
      out.add_packed_uint64(of_sample::kValues, numbers.begin(), numbers.end());

      pbf_writer label(out, of_sample::kLabel);
      label.add_int64(of_label::kKey, strings_("comm"));
      label.add_int64(of_label::kText, strings_(profile_.origin_of(context).comm));
    }
  }

  u32 function_id(const profile::Frame& frame) {
    const auto [entry, is_new] = functions_.try_emplace(
        {frame.label(), frame.path, frame.first_line}, functions_.size() + 1);
    if (!is_new) return entry->second;
    // With a system name equal to the name, pprof would shorten the name by its own rules.
    pbf_writer out(out_, of_profile::kFunction);
    out.add_uint64(of_function::kId, entry->second);
    out.add_int64(of_function::kName, strings_(profile_.texts[frame.label()]));
    out.add_int64(of_function::kFile, strings_(profile_.texts[frame.path]));
    out.add_int64(of_function::kFirstLine, frame.first_line);
    return entry->second;
  }

  u32 mapping_id(const profile::Location& location, u64 shift, const profile::Frame& frame) {
    if (mappings_.empty() || mappings_.back().object != location.object ||
        mappings_.back().shift != shift)
      mappings_.push_back({location.object, shift});
    Mapping& mapping = mappings_.back();
    mapping.first_offset =
        std::min(mapping.first_offset, location.offset - location.is_return_address);
    mapping.last_offset = std::max(mapping.last_offset, location.offset);
    mapping.has_functions |= frame.function != nullptr;
    mapping.has_lines |= frame.line != 0;
    return mappings_.size();
  }

  void write_location(u32 id, u32 number) {
    const profile::Location& location = profile_.locations[number];
    const u64 address = profile_.places[number].address;
    const std::span<const profile::Frame> frames = profile_.frames_at(number);
    std::vector<std::pair<u32, u32>> lines;
    for (const profile::Frame& frame : frames)
      if (frame.function) lines.emplace_back(function_id(frame), frame.line);

    pbf_writer out(out_, of_profile::kLocation);
    out.add_uint64(of_location::kId, id);
    const bool is_code = location.role == profile::Location::Role::kCode;
    if (location.object && is_code)
      out.add_uint64(of_location::kMapping,
                     mapping_id(location, address - location.offset, frames[0]));
    // An address inside the call gives a later symbolizer the right line.
    out.add_uint64(of_location::kAddress, address - location.is_return_address);
    for (const auto& [function, line_number] : lines) {
      pbf_writer line(out, of_location::kLine);
      line.add_uint64(of_line::kFunction, function);
      line.add_int64(of_line::kLine, line_number);
    }
  }

  void write_mappings() {
    // The kernel is mapped before any program, but is not the main binary.
    for (const bool in_kernel : {false, true})
      for (size_t i = 0; i < mappings_.size(); ++i)
        if (mappings_[i].object->identity().in_kernel() == in_kernel)
          write_mapping(i + 1, mappings_[i]);
  }

  void write_mapping(u32 id, const Mapping& mapping) {
    const symbols::ObjectIdentity& identity = mapping.object->identity();
    u64 first = mapping.first_offset / kPageSize * kPageSize;
    u64 end = (mapping.last_offset / kPageSize + 1) * kPageSize;
    if (!identity.is_placed_by_address() &&
        first - identity.mapped_offset < identity.mapped_length) {
      first = identity.mapped_offset;
      end = std::max(end, first + identity.mapped_length);
    }
    pbf_writer out(out_, of_profile::kMapping);
    out.add_uint64(of_mapping::kId, id);
    out.add_uint64(of_mapping::kStart, first + mapping.shift);
    out.add_uint64(of_mapping::kLimit, end + mapping.shift);
    out.add_uint64(of_mapping::kOffset, identity.is_placed_by_address() ? 0 : first);
    out.add_int64(of_mapping::kFile, strings_(printable(identity.path)));
    out.add_int64(of_mapping::kBuildId, strings_(build_id_of(*mapping.object).hex()));
    out.add_bool(of_mapping::kHasFunctions, mapping.has_functions);
    for (const Tag tag : {of_mapping::kHasFiles, of_mapping::kHasLines, of_mapping::kHasInlines})
      out.add_bool(tag, mapping.has_lines);
  }

  // As pprof does when it merges: the earliest start, and the sum of the durations.
  void write_times() {
    u64 start = UINT64_MAX;
    u64 duration = 0;
    for (const profile::Input& input : profile_.inputs) {
      if (input.written > 0)
        start = std::min(start, input.written * kNanosecondsPerSecond - input.duration);
      duration += input.duration;
    }
    if (start != UINT64_MAX) out_.add_uint64(of_profile::kTime, start);
    out_.add_uint64(of_profile::kDuration, duration);
  }

  const profile::Profile& profile_;
  const analysis::Ranking locations_;
  std::vector<u32> location_ids_;  // by rank; 0 if no sample uses it
  std::vector<size_t> columns_;    // by event: the position of its first value
  size_t value_count_ = 0;
  StringTable strings_;
  absl::flat_hash_map<std::tuple<u32, u32, u32>, u32> functions_;
  std::vector<Mapping> mappings_;
  std::string bytes_;
  pbf_writer out_{bytes_};
};

}  // namespace

void write_pprof(const profile::Profile& profile, WholeFile& file) {
  file.write(as_bytes(PprofWriter(profile).write()));
}

}  // namespace bt::exports
