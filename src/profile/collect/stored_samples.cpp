#include "profile/collect/stored_samples.h"

#include <fmt/ranges.h>

#include "base/byte_reader.h"

// The structs are taken apart by structured bindings, so that no new member can be forgotten here.
namespace bt::profile {
namespace {

template <class T>
concept FlatValue = std::is_trivially_copy_constructible_v<T>;

struct SampleWriter {
  void operator()(const FlatValue auto& value) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <FlatValue T>
  void list(std::span<const T> values) {
    (*this)(values.size());
    if (!values.empty())
      out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }
  template <FlatValue T>
  void operator()(const std::vector<T>& values) {
    list<T>(values);
  }
  void operator()(const std::string& text) { list<char>(text); }
  void operator()(const std::map<u64, u64>& map) {
    (*this)(std::vector<std::pair<u64, u64>>(map.begin(), map.end()));
  }
  void operator()(const std::vector<Location>& locations) {
    list<Location>(locations);
    for (const Location& location : locations)
      (*this)(location.object ? location.object->id() + 1 : 0);
  }
  void operator()(SequenceTable<StackCounts>& stacks) {
    const std::vector<const Stack::Row*> rows = stacks.finish();
    (*this)(rows.size());
    for (const Stack::Row* row : rows) {
      const auto& [weight, tallies] = row->value;
      list(row->sequence);
      (*this)(weight);
      list(tallies.bytes());
    }
  }

  std::string out;
};

struct SampleReader {
  void operator()(FlatValue auto& value) {
    std::memcpy(static_cast<void*>(&value), in.bytes(sizeof value).data(), sizeof value);
  }
  template <FlatValue T>
  std::vector<T> list() {
    const Bytes bytes = in.bytes(in.read<size_t>() * sizeof(T));
    std::vector<T> values(bytes.size() / sizeof(T));
    std::ranges::copy(bytes.first(values.size() * sizeof(T)), reinterpret_cast<u8*>(values.data()));
    return values;
  }
  template <FlatValue T>
  void operator()(std::vector<T>& values) {
    values = list<T>();
  }
  void operator()(std::string& text) { text = as_text(list<u8>()); }
  void operator()(std::map<u64, u64>& map) {
    for (const auto& entry : list<std::pair<u64, u64>>()) map.insert(entry);
  }
  void operator()(std::vector<Location>& locations) {
    locations = list<Location>();
    for (Location& location : locations) {
      const u32 number = in.read<u32>();
      location.object = number ? &objects.all().at(number - 1) : nullptr;
    }
  }
  void operator()(SequenceTable<StackCounts>& stacks) {
    for (auto count = in.read<size_t>(); count > 0; --count) {
      auto& [weight, tallies] = stacks.add_distinct(list<u32>());
      (*this)(weight);
      tallies = PackedTallies(list<u8>());
    }
  }

  ByteReader in;
  const process::ObjectTable& objects;
};

void for_each_member(Samples& samples, auto& visit) {
  auto& [totals, branch_totals, pass_totals, cut_stack_sizes, contexts, locations, edges, transfers,
         runs, misses, passes, efforts, stacks, is_counted, is_modelled, clock, why_no_cycles] =
      samples;
  [&](auto&... members) { (visit(members), ...); }(
      totals, branch_totals, pass_totals, cut_stack_sizes, contexts, locations, edges, transfers,
      runs, misses, passes, efforts, stacks, is_counted, is_modelled, clock, why_no_cycles);
}

std::string text_of_intervals(const std::vector<Interval>& intervals) {
  std::string text;
  for (const auto [first, last] : intervals) text += fmt::format("{}-{},", first, last);
  return text;
}

}  // namespace

std::string question_of(const SampleFilter& filter) {
  const auto& [pids, tids, comms, cpus, times] = filter;
  return fmt::format("{} {} {} [{}] [{}]", pids, tids, comms, text_of_intervals(cpus),
                     text_of_intervals(times));
}

std::string question_of(const CollectOptions& options) {
  const auto& [needs, filter, stream, time_quantum, most_frames, prepares_debug_info] = options;
  return fmt::format("samples {} {} {} {} {}", needs & ~need::kSource, stream.stitch_call_stacks,
                     time_quantum, most_frames, question_of(filter));
}

std::string store_samples(Samples& samples) {
  SampleWriter writer;
  for_each_member(samples, writer);
  return std::move(writer.out);
}

Samples restore_samples(Bytes stored, const process::ObjectTable& objects) {
  Samples samples;
  SampleReader reader{ByteReader(stored), objects};
  for_each_member(samples, reader);
  return samples;
}

}  // namespace bt::profile
