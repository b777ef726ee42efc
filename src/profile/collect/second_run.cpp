#include "profile/collect/second_run.h"

#include "base/serial_numbers.h"
#include "binary/symbols/object.h"
#include "profile/block_times.h"
#include "profile/collect/history_picker.h"
#include "profile/collect/same_work.h"
#include "profile/collect/slice_collector.h"
#include "profile/loops.h"

namespace bt::profile {
namespace {

// A block's mean is a fraction, so a history's tally counts each execution as so many timed ones.
constexpr u64 kCycleFractions = 16;
// More readings than a program needs to say how long it took.
constexpr u64 kClockReadings = 8;

// Reads the trace, on one thread.
struct TraceReader {
  TraceReader(trace::Trace& trace, const CollectOptions& options, Numbering& numbering,
              BackgroundTasks& background, const SampledCode& code)
      : locator(options, numbering, background),
        slices(trace, locator,
               {.instructions = true,
                .branches = options.wants(need::kTransfers),
                .previous_edges = true,
                .runs = options.wants(need::kRanges),
                .misses = options.wants(need::kMisses),
                .passes = options.wants(need::kPasses)}),
        picker(code, trace, locator) {}

  Locator locator;
  SliceCollector slices;
  HistoryPicker picker;
  SliceCollector::Totals totals;
};

class SecondRun {
 public:
  SecondRun(stream::Recording& recording, const CollectOptions& options, Samples& samples)
      : recording_(recording),
        options_(options),
        samples_(samples),
        stacks_(stacks_of(samples)),
        code_(recording.machine().objects(), samples, stacks_) {}

  void read(BackgroundTasks& background, Progress& progress) {
    // The runs have only the names of their threads in common.
    by_name_.needs &= ~(need::kPid | need::kTid | need::kCpu);
    by_name_.time_quantum = 0;
    const SampleFilter filter{.comms = options_.filter.comms};
    const bool picks = options_.wants(need::kHistories);
    if (!options_.wants(need::kTransfers | kNeedsOfOrder)) recording_.second_run()->fold();
    recording_.stream_second_run(
        picks ? PickedHistory::kEdges : 1, options_.wants(need::kMisses | need::kHistories),
        progress, [&](const trace::Slice& slice) {
          TraceReader& reader =
              readers_.local(*recording_.second_run(), by_name_, numbering_, background, code_);
          const bool passes = filter.covers_thread({}, slice.thread.name->text);
          const SliceCollector::Totals totals =
              passes
                  ? reader.slices.add(slice, reader.locator.context_of(event(), slice.thread, {}))
                  : reader.slices.skip(slice);
          reader.totals.branches +=
              options_.wants(need::kTransfers) ? totals.branches : slice.branch_count();
          reader.totals.passes += totals.passes;
          if (passes && picks) reader.picker.add(slice);
        });
    readers_.for_each([](TraceReader& reader) { reader.slices.drain(); });
    add_counts();
    add_times();
    if (!samples_.efforts.empty()) times_.emplace(samples_.locations, samples_.efforts);
    if (options_.wants(need::kCycles)) add_cycles_of_transfers();
    if (picks) add_histories();
  }

 private:
  static std::vector<Stack> stacks_of(Samples& samples) {
    std::vector<Stack> stacks;
    for (const Stack::Row* row : samples.stacks.finish()) stacks.emplace_back(row);
    return stacks;
  }

  const perfdata::Event& event() const { return recording_.header().events[0]; }

  void add_counts() {
    for (Location& location : samples_.locations) location.object = code_.common(location.object);
    SerialNumbers<Location> all_locations(std::move(samples_.locations));
    std::vector<u32> locations;
    for (Location location : numbering_.locations.take()) {
      location.object = code_.common(recording_.machine().objects().settled(location.object));
      locations.push_back(all_locations(location));
    }
    samples_.locations = std::move(all_locations.values);
    SerialNumbers<Context> all_contexts(std::move(samples_.contexts));
    std::vector<u32> contexts;
    for (const Context& context : numbering_.contexts.take())
      contexts.push_back(all_contexts(context));
    samples_.contexts = std::move(all_contexts.values);
    for (const Edge& edge : numbering_.edges.take())
      samples_.edges.push_back({locations[edge.from], locations[edge.to]});

    absl::flat_hash_map<std::pair<u32, u32>, u64> executions;
    readers_.for_each([&](const TraceReader& reader) {
      reader.slices.add_branches_to(samples_);
      samples_.branch_totals[0] += reader.totals.branches;
      samples_.pass_totals[0] += reader.totals.passes;
      for (const auto& [key, count] : reader.slices.executions())
        executions[{contexts[key.first], locations[key.second]}] += count;
    });
    for (auto& [transfer, count] : samples_.transfers)
      transfer.context = contexts[transfer.context];
    for (auto* ways : {&samples_.misses, &samples_.passes})
      for (auto& [way, count] : *ways) way.context = contexts[way.context];
    for (Run& run : samples_.runs) {
      run.start = locations[run.start];
      run.end = locations[run.end];
    }
    for (const auto& [key, count] : executions)
      samples_.efforts.push_back({key.first, key.second, {count, count}});
    samples_.is_counted = true;
    samples_.is_modelled = options_.wants(need::kMisses);
  }

  void add_times() {
    const stream::RecordingTotals totals = recording_.totals();
    const perfdata::TwoRuns facts = totals.two_runs.value_or(perfdata::TwoRuns());
    const double gigahertz = static_cast<double>(facts.hertz) / 1e9;
    const double cycles_per_unit = event().attr.is_clock() ? gigahertz : 1;
    Overlay overlay{.cycles_per_sample =
                        cycles_per_unit *
                        ratio(samples_.totals[0].period, samples_.totals[0].samples).value_or(0),
                    .taken_branches = samples_.branch_totals[0]};
    absl::flat_hash_map<std::pair<u32, Spot>, Weight> weights;  // by thread name
    for (const Stack& stack : stacks_)
      if (const Location& location = samples_.locations[stack.location()];
          location.mode == perfdata::CpuMode::kUser) {
        weights[{samples_.contexts[stack.context()].comm, code_.spot_of(location)}] +=
            stack.weight();
        overlay.samples += stack.weight().samples;
      }
    overlay.stray_samples = overlay.samples;
    for (auto& [context, number, effort] : samples_.efforts) {
      const Location& location = samples_.locations[number];
      // One instruction at several run-time addresses gets its samples once.
      const Weight weight =
          std::exchange(weights[{samples_.contexts[context].comm, code_.spot_of(location)}], {});
      // Whole numbers add up alike in any order.
      effort.cycles = std::round(static_cast<double>(weight.period) * cycles_per_unit);
      effort.step = std::round(overlay.cycles_per_sample);
      effort.variance = effort.cycles * effort.step;
      overlay.stray_samples -= weight.samples;
      overlay.instructions += effort.instructions;
      overlay.watches_clock |=
          effort.executions >= kClockReadings && location.object &&
          location.object->identity().kind == symbols::ObjectIdentity::Kind::kVdso;
    }

    const SampleFilter& filter = options_.filter;
    if (!filter.pids.empty() || !filter.tids.empty() || !filter.cpus.empty() ||
        !filter.times.empty())
      samples_.why_no_cycles =
          "--pid, --tid, --cpu and --time choose among the first run's samples only; the branches "
          "are those of the whole second run";
    else if (!samples_.totals[0].samples)
      samples_.why_no_cycles = "the first run has no samples";
    else
      samples_.why_no_cycles = why_not_same_work(totals, overlay);
    if (!samples_.why_no_cycles.empty()) return samples_.efforts.clear();
    samples_.clock = {gigahertz, static_cast<double>(facts.misprediction_cycles)};
  }

  // Of the straight code between two edges.
  const Effort& effort_between(u32 previous, u32 edge) {
    const auto [entry, is_new] = blocks_.try_emplace({previous, edge});
    if (is_new && times_) {
      const BlockTimes::Block block{samples_.edges[previous].to, samples_.edges[edge].from,
                                    samples_.edges[edge].to, 1};
      entry->second = times_->effort_of({&block, 1});
    }
    return entry->second;
  }

  void add_cycles_of_transfers() {
    for (auto& [transfer, count] : samples_.transfers)
      if (transfer.follows_run())
        if (const auto cycles = effort_between(transfer.previous_edge, transfer.edge).cycles_each();
            cycles && *cycles < UINT16_MAX)
          transfer.flag_bits =
              perfdata::BranchFlags::of_cycles(std::max(std::lround(*cycles), 1L)).bits;
  }

  bool agrees(const PickedHistory& history, Sequence chain) const {
    for (size_t i = 0; i < history.open_calls.size() && i + 1 < chain.size(); ++i) {
      const Location& caller = samples_.locations[chain[i + 1]];
      if (caller.role != Location::Role::kCode) break;
      if (code_.spot_of(caller) != history.open_calls[i]) return false;
    }
    return true;
  }

  // Without loops. A loop is timed if the blocks that are too rare for a figure are the lesser
  // part.
  void tally(const PickedHistory& history, std::vector<u32>& edges,
             std::vector<BranchTally>& tallies) {
    edges.clear();
    tallies.clear();
    std::vector<BranchTally> estimates;
    std::vector<BranchTally> sure_parts;
    for (size_t i = 0; i < std::min(history.edges.size(), PickedHistory::kEdges - 1); ++i) {
      const auto& [edge, flags] = history.edges[i];
      const Effort effort = i + 1 < history.edges.size()
                                ? effort_between(history.edges[i + 1].first, edge)
                                : Effort();
      const auto cycles = static_cast<u64>(std::llround(effort.cycles * kCycleFractions));
      const bool is_known = effort.cycles_each().has_value();
      edges.push_back(edge);
      BranchTally& added = tallies.emplace_back(BranchTally::of_model(flags));
      added.timed = is_known;
      added.cycles = is_known ? cycles : 0;
      estimates.push_back({.executions = 1, .timed = effort.executions, .cycles = cycles});
      sure_parts.push_back({.executions = 1, .timed = effort.executions, .cycles = added.cycles});
    }
    for (std::vector<BranchTally>* figures : {&estimates, &sure_parts}) {
      std::vector<u32> copy = edges;
      remove_loops(copy, *figures);
    }
    remove_loops(edges, tallies);
    for (size_t i = 0; i < tallies.size(); ++i) {
      const bool is_timed = 2 * sure_parts[i].iteration_cycles > estimates[i].iteration_cycles;
      tallies[i].timed *= kCycleFractions;
      tallies[i].timed_iterations = is_timed ? estimates[i].timed_iterations * kCycleFractions : 0;
      tallies[i].iteration_cycles = is_timed ? estimates[i].iteration_cycles : 0;
    }
  }

  void add_histories() {
    HistoryPicker* picker = nullptr;
    readers_.for_each([&](TraceReader& reader) {
      picker ? picker->merge(reader.picker) : void(picker = &reader.picker);
    });
    const auto spot_of = [this](const Stack& stack) {
      return code_.spot_of(samples_.locations[stack.location()]);
    };
    std::ranges::sort(stacks_, {}, spot_of);
    SequenceTable<StackCounts> joined;
    HistoryPicker::Choice choice;
    for (size_t i = 0; i < stacks_.size(); ++i) {
      if (picker && (i == 0 || spot_of(stacks_[i]) != spot_of(stacks_[i - 1])))
        choice = picker->leading_to(spot_of(stacks_[i]));
      deal_out(stacks_[i], choice, joined);
    }
    samples_.stacks = std::move(joined);
  }

  // Each of the stack's samples takes the next history that fits it.
  void deal_out(const Stack& stack, const HistoryPicker::Choice& choice,
                SequenceTable<StackCounts>& joined) {
    const Sequence chain = stack.recorded_chain();
    std::vector<const PickedHistory*> fitting;
    for (size_t i = 0; i < choice.histories.size() && (i < choice.even || fitting.empty()); ++i)
      if (agrees(*choice.histories[i], chain)) fitting.push_back(choice.histories[i]);
    const PickedHistory none;
    if (fitting.empty()) fitting.push_back(&none);
    u64 turn = samples_.locations[stack.location()].offset;
    for (const u32 caller : chain) turn = trace::scramble(turn + samples_.locations[caller].offset);

    std::vector<u32> key;
    std::vector<u32> edges;
    std::vector<BranchTally> tallies;
    const auto [count, period] = stack.weight();
    for (u64 i = 0; i < count; ++i) {
      tally(*fitting[(turn % fitting.size() + i) % fitting.size()], edges, tallies);
      key.assign({stack.context(), stack.location(), static_cast<u32>(edges.size())});
      key.insert(key.end(), edges.begin(), edges.end());
      key.insert(key.end(), chain.begin(), chain.end());
      const Weight weight{1, period / count + (i < period % count)};
      joined.update(key, [&](StackCounts& counts) {
        counts.weight += weight;
        if (!tallies.empty()) counts.tallies.add(tallies);
      });
    }
  }

  stream::Recording& recording_;
  const CollectOptions& options_;
  CollectOptions by_name_ = options_;
  Samples& samples_;
  std::vector<Stack> stacks_;  // the first run's
  SampledCode code_;
  Numbering numbering_;
  PerThread<TraceReader> readers_;
  std::optional<BlockTimes> times_;
  absl::node_hash_map<std::pair<u32, u32>, Effort> blocks_;
};

}  // namespace

void add_second_run(stream::Recording& recording, const CollectOptions& options,
                    BackgroundTasks& background, Progress& progress, Samples& samples) {
  SecondRun(recording, options, samples).read(background, progress);
}

}  // namespace bt::profile
