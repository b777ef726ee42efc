// The entries of a report on samples, with or without their branch histories.
//
// An entry is a row of labels. Each context and each frame is labelled once, so the work for a
// stack is on small numbers, and two things merge exactly when they would read the same. A stack
// gives its own cost to one entry, and its children's cost to each entry on it: once, however deep
// the recursion.
//
// Most entries are too light to show a chain, and chains are the dear part. So one pass over the
// stacks sums the costs, and a second spells out the chains of just the entries that will show
// them. Threads keep their own sums, which are added afterwards, so no figure depends on their
// number.
#include <absl/container/node_hash_map.h>

#include "analysis/report/entry_builder.h"
#include "base/parallel.h"

namespace bt::analysis {
namespace {

using profile::Stack;

constexpr size_t kStacksPerTask = 1024;
constexpr size_t kPathsAtOnce = 128;

struct EntryKey {
  u32 table = 0;
  u32 context = 0;  // a row of cells
  u32 code = 0;     // a row of cells
  profile::TextId parent = 0;

  BT_COMPARED_BY(EntryKey, table, context, code, parent)
};

struct Sums {
  std::vector<Cost> costs;
  profile::BranchTally branches;
  profile::Effort effort;
  u32 height = 0;
  bool all_inlined = true;
  size_t stacks = 0;
  size_t last_stack = SIZE_MAX;  // so that recursion counts a sample once
};

// A thread's latest paths for one entry.
struct FoundPaths {
  Entry* entry = nullptr;
  std::vector<Path> paths;
  size_t last_stack = SIZE_MAX;
};

using SumsByKey = absl::node_hash_map<EntryKey, Sums>;

// Remembers what was last looked up for each row of code. Most code runs under one thread name, so
// this spares nearly every frame a hash table.
template <class Value>
class LastByCode {
 public:
  explicit LastByCode(size_t codes) : slots_(codes) {}

  template <class Find>
  Value* get(const EntryKey& key, const Find& find) {
    auto& [last, value] = slots_[key.code];
    if (last != key) {
      value = find();
      last = key;
    }
    return value;
  }

 private:
  struct Slot {
    EntryKey key{UINT32_MAX};
    Value* value = nullptr;
  };
  std::vector<Slot> slots_;
};

// What a stack needs to know of each frame, packed for the cache.
struct FrameFacts {
  u32 code;
  bool inlined;
  bool covered;
  bool is_parent;
};

// Two passes over the stacks. The first sums the costs. The second spells out the chains, but only
// of the entries that are heavy enough to show any.
class EntryBuilder {
 public:
  EntryBuilder(Report& report, std::span<const Field> keys, std::span<const Column> columns)
      : report_(report),
        options_(report.options),
        profile_(report.vocabulary.profile),
        keys_(keys),
        columns_(columns),
        labeller_(profile_, options_.labels),

        contexts_(
            keys, FieldSource::kContext, profile_.contexts.size(),
            [this](Field field, size_t i) { return Labeller::cell(field, profile_.contexts[i]); }),
        code_(keys, FieldSource::kCode, profile_.frames.size(),
              [this](Field field, size_t i) { return labeller_.cell(field, profile_.frames[i]); }) {
    describe_frames();
  }

  void build() {
    sum_costs();
    add_efforts();
    make_entries();
    if (shows_chains()) add_paths();
  }

 private:
  struct SumWorker {
    explicit SumWorker(size_t codes) : last(codes) {}

    SumsByKey sums;
    LastByCode<Sums> last;
    std::vector<u32> frames;
    std::vector<profile::BranchTally> tallies;
  };

  struct PathWorker {
    PathWorker(const profile::Profile& profile, size_t codes) : runs(profile), last(codes) {}

    StraightRuns runs;
    absl::node_hash_map<Entry*, FoundPaths> found;
    LastByCode<FoundPaths> last;
    std::vector<u32> labels;
    std::vector<u32> frames;
    std::vector<FrameRun> folded;  // empty unless there is recursion to fold
    std::shared_ptr<SequenceStore> store = std::make_shared<SequenceStore>();
  };

  bool shows_chains() const {
    return options_.chains.style != ChainOptions::Style::kNone &&
           keys_.size() == options_.keys.size();
  }

  void describe_frames() {
    const std::vector<bool> covered = frames_covered(profile_, options_.filter);
    std::vector<std::optional<bool>> is_parent(options_.is_parent ? profile_.texts.size() : 0);
    for (size_t i = 0; i < profile_.frames.size(); ++i) {
      const profile::Frame& frame = profile_.frames[i];
      if (options_.is_parent && !is_parent[frame.name()])
        is_parent[frame.name()] =
            frame.function && options_.is_parent(profile_.texts[frame.name()]);
      facts_.push_back({code_.row_of(i), frame.inlined, covered[i],
                        options_.is_parent && *is_parent[frame.name()]});
    }
  }

  // The key of the stack's own entry; nothing if the stack is left out.
  std::optional<EntryKey> key_of(const Stack& stack, std::span<const u32> frames) const {
    EntryKey key{columns_[profile_.event_of(stack)].table, contexts_.row_of(stack.context()),
                 facts_[leaf_of(stack)].code};
    if (!options_.is_parent) return key;
    const auto parent =
        std::ranges::find_if(frames, [this](u32 frame) { return facts_[frame].is_parent; });
    if (parent == frames.end()) return options_.excludes_other ? std::nullopt : std::optional(key);
    if (std::ranges::count(keys_, Field::kParent)) key.parent = profile_.frames[*parent].label();
    return key;
  }

  u32 leaf_of(const Stack& stack) const { return profile_.frame_at(stack.location()); }
  u32 member_of(const Stack& stack) const { return columns_[profile_.event_of(stack)].member; }

  void sum_stack(size_t index, SumWorker& worker) const {
    const Stack& stack = profile_.stacks[index];
    std::vector<u32>& frames = worker.frames;
    if (options_.children || options_.is_parent) expand_chain(profile_, stack, frames);
    std::optional<EntryKey> key = key_of(stack, frames);
    if (!key) return;
    const u32 member = member_of(stack);
    const auto count = [&](u32 frame, u32 height) -> Sums* {
      if (!facts_[frame].covered) return nullptr;
      key->code = facts_[frame].code;
      Sums& sums = *worker.last.get(*key, [&] {
        Sums& found = worker.sums[*key];
        found.costs.resize(report_.tables[key->table].events.size());
        return &found;
      });
      sums.all_inlined &= facts_[frame].inlined;
      sums.height = std::max(sums.height, height);
      if (std::exchange(sums.last_stack, index) != index) {
        sums.costs[member].children += stack.weight().period;
        sums.stacks += member == 0;
      }
      return &sums;
    };
    if (Sums* own = count(leaf_of(stack), 0)) {
      own->costs[member].self += stack.weight();
      stack.tallies().unpack(worker.tallies);
      for (const profile::BranchTally& tally : worker.tallies) own->branches += tally;
    }
    if (!options_.children) return;
    // The sampled instruction's inlined callers count even if no chain was recorded.
    const u32 end = leaf_of(stack) + profile_.places[stack.location()].frame_count;
    for (u32 frame = leaf_of(stack); ++frame < end;) count(frame, frame - leaf_of(stack));
    for (u32 height = 0; height < frames.size(); ++height) count(frames[height], height);
  }

  void sum_costs() {
    PerThread<SumWorker> workers;
    parallel_ranges(profile_.stacks.size(), kStacksPerTask, [&](size_t begin, size_t end) {
      SumWorker& worker = workers.local(code_.size());
      for (size_t index = begin; index < end; ++index) sum_stack(index, worker);
    });
    workers.for_each([this](SumWorker& worker) {
      if (sums_.empty()) return sums_.swap(worker.sums);
      for (auto& [key, sums] : worker.sums) {
        Sums& merged = sums_[key];
        merged.costs.resize(sums.costs.size());
        merge(sums, merged);
      }
    });
  }

  // Only to entries that have samples. Callers do not tell them apart.
  void add_efforts() {
    if (std::ranges::count(keys_, Field::kParent)) return;
    for (const auto& [context, location, effort] : profile_.efforts) {
      const FrameFacts& facts = facts_[profile_.frame_at(location)];
      const auto sums = sums_.find({columns_[profile_.contexts[context].event].table,
                                    contexts_.row_of(context), facts.code});
      if (facts.covered && sums != sums_.end()) sums->second.effort += effort;
    }
  }

  static void merge(const Sums& from, Sums& into) {
    for (size_t member = 0; member < from.costs.size(); ++member) {
      into.costs[member].self += from.costs[member].self;
      into.costs[member].children += from.costs[member].children;
    }
    into.branches += from.branches;
    into.stacks += from.stacks;
    into.height = std::max(into.height, from.height);
    into.all_inlined &= from.all_inlined;
  }

  void make_entries() {
    for (auto& [key, sums] : sums_) {
      Entry entry{std::vector<Label>(keys_.size()), std::move(sums.costs), sums.branches,
                  sums.effort};
      entry.height = sums.height;
      contexts_.fill(key.context, entry.cells);
      code_.fill(key.code, entry.cells);
      for (size_t i = 0; i < keys_.size(); ++i) {
        if (keys_[i] == Field::kSymbol) entry.cells[i].inlined = sums.all_inlined;
        if (keys_[i] == Field::kParent)
          entry.cells[i] = {.form = key.parent ? Label::Form::kText : Label::Form::kOther,
                            .name = key.parent};
      }
      Table& table = report_.tables[key.table];
      if (shows_chains() && report_.can_show_chains(table, entry)) {
        charted_[key] = table.entries.size();
        entry.paths.reserve(sums.stacks);
      }
      table.entries.push_back(std::move(entry));
    }
    sums_ = {};
  }

  void add_paths() {
    const ChainSpeller speller(report_);
    PerThread<PathWorker> workers;
    parallel_ranges(profile_.stacks.size(), kStacksPerTask, [&](size_t begin, size_t end) {
      PathWorker& worker = workers.local(profile_, code_.size());
      for (size_t index = begin; index < end; ++index) add_paths_of(index, speller, worker);
    });
    workers.for_each([this](PathWorker& worker) {
      report_.path_storage.push_back(worker.store);
      for (auto& [entry, found] : worker.found) hand_over(found);
    });
  }

  void hand_over(FoundPaths& found) {
    const std::scoped_lock lock(entry_locks_[absl::HashOf(found.entry) % entry_locks_.size()]);
    found.entry->paths.insert(found.entry->paths.end(), found.paths.begin(), found.paths.end());
    found.paths.clear();
  }

  // A stack's own entry gets its whole chain. With children, each caller gets the part from
  // itself on: towards the leaf from its outermost frame, or towards the root from its innermost.
  void add_paths_of(size_t index, const ChainSpeller& speller, PathWorker& worker) {
    const Stack& stack = profile_.stacks[index];
    if (member_of(stack) != 0) return;
    expand_chain(profile_, stack, worker.frames);
    std::optional<EntryKey> key = key_of(stack, worker.frames);
    if (!key) return;
    const bool backwards = options_.chains.callers_first;
    std::optional<Sequence> spelled;
    const auto add = [&](u32 frame, std::optional<size_t> position) {
      key->code = facts_[frame].code;
      FoundPaths* found = facts_[frame].covered ? paths_of(*key, worker) : nullptr;
      if (!found || std::exchange(found->last_stack, index) == index) return;
      if (!spelled) spelled = spell(stack, speller, worker);
      Sequence labels = *spelled;
      if (position) {
        const size_t node = node_at(*position, worker.folded);
        labels = labels.last(worker.folded.empty() ? worker.frames.size() : worker.folded.size());
        labels = backwards ? labels.first(node + 1) : labels.subspan(node);
      }
      if (found->paths.size() == kPathsAtOnce) hand_over(*found);
      Path& path = found->paths.emplace_back(Path::of(labels, backwards, stack.weight()));
      if (!worker.folded.empty()) path.repeats_offset = spelled->size();
      if (options_.kind == ReportKind::kBranchHistory) path.tallies = &stack.tallies();
    };
    add(leaf_of(stack), std::nullopt);
    for (size_t i = 0; options_.children && i < worker.frames.size(); ++i) {
      const size_t position = backwards ? worker.frames.size() - 1 - i : i;
      add(worker.frames[position], position);
    }
  }

  // Null if the entry is too light to show chains.
  FoundPaths* paths_of(const EntryKey& key, PathWorker& worker) const {
    return worker.last.get(key, [&]() -> FoundPaths* {
      const auto charted = charted_.find(key);
      if (charted == charted_.end()) return nullptr;
      Entry* entry = &report_.tables[key.table].entries[charted->second];
      return &worker.found.try_emplace(entry, FoundPaths{entry}).first->second;
    });
  }

  static size_t node_at(size_t position, std::span<const FrameRun> folded) {
    if (folded.empty()) return position;
    return std::ranges::upper_bound(folded, position, {}, &FrameRun::first) - folded.begin() - 1;
  }

  Sequence spell(const Stack& stack, const ChainSpeller& speller, PathWorker& worker) const {
    std::vector<u32>& labels = worker.labels;
    labels.clear();
    if (options_.kind == ReportKind::kBranchHistory)
      speller.spell_history(stack, worker.runs, labels);
    if (options_.chains.folds_recursion)
      fold_recursion(profile_, worker.frames, options_.chains.with_lines, worker.folded);
    if (worker.folded.size() == worker.frames.size()) worker.folded.clear();
    if (worker.folded.empty()) {
      for (const u32 frame : worker.frames) labels.push_back(speller.label_of(frame));
      return worker.store->keep(labels);
    }
    // The counts follow the labels: see Path::repeats_offset.
    for (const FrameRun& run : worker.folded)
      labels.push_back(speller.label_of(run, worker.frames));
    const size_t length = labels.size();
    labels.resize(2 * length - worker.folded.size(), 1);
    for (const FrameRun& run : worker.folded) labels.push_back(run.count);
    return worker.store->keep(labels).first(length);
  }

  Report& report_;
  const ReportOptions& options_;
  const profile::Profile& profile_;
  std::span<const Field> keys_;
  std::span<const Column> columns_;
  Labeller labeller_;

  CellRows contexts_;
  CellRows code_;
  std::vector<FrameFacts> facts_;

  SumsByKey sums_;
  absl::flat_hash_map<EntryKey, size_t> charted_;  // positions in their tables
  std::array<std::mutex, 64> entry_locks_;
};

}  // namespace

void add_sample_entries(Report& report, std::span<const Field> keys,
                        std::span<const Column> columns) {
  EntryBuilder(report, keys, columns).build();
}

}  // namespace bt::analysis
