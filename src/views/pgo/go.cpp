// Of a pprof profile, Go's compiler reads the two innermost frames of each sample: who calls whom,
// and how far below the caller's first line. Here each call is a sample, and weighs its executions.
#include <absl/container/flat_hash_set.h>

#include "base/compression.h"
#include "base/interner.h"
#include "views/export/pprof_fields.h"
#include "views/pgo/formats.h"

namespace bt::pgo {
namespace {

using namespace exports::pprof;

class GoWriter {
 public:
  using Instance = analysis::pgo::Instance;

  std::string write(const analysis::pgo::SourceCounts& counts) {
    strings_("");
    {
      pbf_writer type(out_, of_profile::kSampleType);
      type.add_int64(of_value_type::kType, strings_("samples"));  // Go takes no other count
      type.add_int64(of_value_type::kUnit, strings_("count"));
    }
    for (const auto& [name, instance] : counts) write_calls_in(name.symbol, instance);
    for (const std::string& text : strings_.texts()) out_.add_string(of_profile::kString, text);
    return gzipped(bytes_);
  }

 private:
  static constexpr i64 kFirstLine = 1 << 15;  // of every function: only distances matter

  // An inlined call ran as often as the first line that is left of it.
  static u64 calls_of(const Instance& inlined) {
    if (!inlined.lines.empty()) return inlined.lines.begin()->second.count;
    return inlined.inlined.empty() ? 0 : calls_of(inlined.inlined.begin()->second);
  }

  void write_calls_in(std::string_view caller, const Instance& instance) {
    for (const auto& [position, line] : instance.lines)
      for (const auto& [callee, count] : line.targets)
        if (position.line != 0 || callee.symbol != caller)  // or it restarts on a larger stack
          write_call(caller, position.line, callee.symbol, count);
    for (const auto& [call, inlined] : instance.inlined) {
      write_call(caller, call.first.line, call.second.symbol, calls_of(inlined));
      write_calls_in(call.second.symbol, inlined);
    }
  }

  void write_call(std::string_view caller, u32 line, std::string_view callee, u64 count) {
    if (count == 0) return;
    const std::array<u64, 2> stack = {location_of(callee, 0), location_of(caller, line)};
    pbf_writer sample(out_, of_profile::kSample);
    sample.add_packed_uint64(of_sample::kLocations, stack.begin(), stack.end());
    sample.add_uint64(of_sample::kValues, count);
  }

  u64 location_of(std::string_view symbol, u32 line) {
    const u32 function = strings_(symbol);
    if (functions_.insert(function).second) {
      pbf_writer out(out_, of_profile::kFunction);
      out.add_uint64(of_function::kId, function);
      out.add_int64(of_function::kName, function);
      out.add_int64(of_function::kFirstLine, kFirstLine);
    }
    const auto [entry, is_new] = locations_.try_emplace({function, line}, locations_.size() + 1);
    if (is_new) {
      pbf_writer out(out_, of_profile::kLocation);
      out.add_uint64(of_location::kId, entry->second);
      pbf_writer place(out, of_location::kLine);
      place.add_uint64(of_line::kFunction, function);
      place.add_int64(of_line::kLine, kFirstLine + static_cast<i16>(line));
    }
    return entry->second;
  }

  StringTable strings_;
  absl::flat_hash_set<u32> functions_;  // each is numbered as its name is
  absl::flat_hash_map<std::pair<u32, u32>, u64> locations_;
  std::string bytes_;
  pbf_writer out_{bytes_};
};

}  // namespace

void write_go(const analysis::pgo::SourceCounts& counts, TextBuffer& out) {
  out << GoWriter().write(counts);
}

}  // namespace bt::pgo
