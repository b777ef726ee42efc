#include "analysis/flow/flow_diff.h"

#include <algorithm>

#include "base/error.h"

namespace bt::analysis::flow {
namespace {

using ComparedStep = ComparedRun::Step;

// How many branches of each run are held while a meeting is sought.
constexpr size_t kLookAhead = 256 << 10;
// Runs that differ all the time could take time quadratic in their length.
constexpr u64 kFreeLooks = 64 * kLookAhead;
constexpr u64 kLooksForEachStep = 16;

// What a run has done, before it is held against the other.
struct Deeds {
  absl::flat_hash_map<const Place*, u64> calls;  // by target
  absl::flat_hash_set<Line> lines;

  // Those of the instructions from `start` up to `end`.
  void add_lines(const Walker::Run& run, u64 start = 0, u64 end = UINT64_MAX) {
    for (const Piece& piece : run.pieces)
      if (piece.place->line.file && piece.place->address >= start && piece.place->address < end)
        lines.insert(piece.place->line);
  }
};

Diff::OnlyOne in_words(const Deeds& deeds, Places& places) {
  Diff::OnlyOne words;
  for (const auto& [target, count] : deeds.calls) {
    std::string_view name = *places.function_entered_at(*target).name;
    if (name.ends_with("@plt")) name.remove_suffix(4);
    words.calls[std::string(name)] += count;
  }
  for (const Line& line : deeds.lines) words.lines[{line.file->path, line.number}] = line;
  return words;
}

// With `by_count`, also the calls that one has made more often.
void add_differences(const std::array<Deeds, 2>& deeds, bool by_count, Places& places,
                     std::array<Diff::OnlyOne, 2>& only) {
  const std::array words{in_words(deeds[0], places), in_words(deeds[1], places)};
  for (const size_t side : {0, 1}) {
    const Diff::OnlyOne& other = words[1 - side];
    for (const auto& [name, count] : words[side].calls) {
      const u64 others = other.calls.contains(name) ? other.calls.at(name) : 0;
      if (count > others && (by_count || !others)) only[side].calls[name] += count - others;
    }
    for (const auto& line : words[side].lines)
      if (!other.lines.contains(line.first)) only[side].lines.insert(line);
  }
}

}  // namespace

// Compares one thread of each run.
class Diff::Pair {
 public:
  Pair(Diff& diff, size_t thread, std::array<ComparedRun*, 2> runs, Diagnostics& diagnostics)
      : diff_(diff), thread_(thread), runs_(runs), diagnostics_(diagnostics) {}

  void compare() {
    while (peek(0, 0) || peek(1, 0)) {
      if (peek(0, 0) && peek(1, 0) && peek(0, 0)->is_like(*peek(1, 0))) {
        for (ComparedRun* run : runs_) run->pop();
        ++common_;
      } else if (is_at_gap() || is_too_costly()) {
        break;
      } else {
        part();
      }
    }
    is_at_gap();
    diff_.common_ += common_;
    for (const size_t side : {0, 1})
      while (peek(side, 0)) runs_[side]->pop();
  }

 private:
  using Key = std::tuple<const std::string*, u64, const std::string*, u64, u32>;
  // How far one run has been looked at for a meeting.
  struct Search {
    size_t next = 0;
    u32 floor = 0;  // the least depth so far; deeper steps are inside calls that only it makes
    u64 address = 0;
    absl::flat_hash_map<Key, size_t> seen;
  };

  static Key key_of(const ComparedStep& step) {
    return {step.from_spot.file, step.from_spot.address, step.to_spot.file, step.to_spot.address,
            step.depth};
  }
  const ComparedStep* peek(size_t side, size_t index) { return runs_[side]->peek(index); }

  bool is_at_gap() {
    for (const size_t side : {0, 1}) {
      const auto& gap = runs_[side]->gap();
      if (!gap || peek(side, 0)) continue;
      const std::string text = fmt::format("the runs cannot be compared past a gap at {:#x}: {}",
                                           gap->address, gap->message());
      if (diff_.partings_.empty()) throw Error(text);
      diagnostics_.warn("{}", text);
      return true;
    }
    return false;
  }

  bool is_too_costly() {
    if (looks_ < kFreeLooks + kLooksForEachStep * (common_ + apart_)) return false;
    diagnostics_.warn("the runs part too often to follow them to the end, so the counts are low");
    return true;
  }

  void refuse_other_builds(const ComparedStep& first, const ComparedStep& second) const {
    if (first.to_spot.file != second.to_spot.file && first.to_spot.file && second.to_spot.file &&
        (common_ == 0 || first.to->object->short_name() == second.to->object->short_name())) {
      fail("the runs cannot be compared, as they are of different builds: {} and {}",
           first.to->object->identity().path, second.to->object->identity().path);
    }
  }

  Parting describe(size_t leader, bool is_straight) {
    const ComparedStep& step = *peek(leader, 0);
    Parting parting{thread_, common_, 0, step.call, &step.from()};
    for (const size_t side : {0, 1})
      if (const ComparedStep* own = peek(side, 0)) parting.next[side] = own->to;
    if (is_straight && step.after) parting.next[1 - leader] = step.after;
    if (step.from_spot.file) return parting;
    for (auto call = step.call; call && call->function->in_library; call = call->caller) {
      if (!call->site || !call->caller || call->caller->function->in_library) continue;
      parting.call = call->caller;
      parting.place = call->site;
      parting.library = call->function;
    }
    return parting;
  }

  void part() {
    const std::array steps{peek(0, 0), peek(1, 0)};
    const bool both = steps[0] && steps[1];
    if (both) refuse_other_builds(*steps[0], *steps[1]);
    // In straight code, the run with the earlier branch took one that the other fell through.
    const bool is_straight = both && common_ && steps[0]->from_spot.file &&
                             steps[0]->from_spot.file == steps[1]->from_spot.file &&
                             steps[0]->from_spot != steps[1]->from_spot;
    const size_t leader =
        is_straight ? steps[1]->from_spot.address < steps[0]->from_spot.address : !steps[0];
    const ComparedStep step = *steps[leader];
    Parting found = describe(leader, is_straight);
    const auto address_of = [](const Place* place) { return place ? place->address : 0; };
    const auto [index, is_new] = indices_.try_emplace(
        {found.place->object ? found.place->object->short_name() : "", found.place->address,
         address_of(found.next[0]), address_of(found.next[1])},
        diff_.partings_.size());
    if (is_new) diff_.partings_.push_back(std::move(found));
    Parting& parting = diff_.partings_[index->second];

    deeds_ = {};
    floors_ = {step.depth, step.depth};
    starts_ = {step.from_spot.address + 1, step.from_spot.address + 1};
    const bool loops = is_straight && step.after && step.to_spot.file == step.from_spot.file &&
                       step.to_spot.address <= step.from_spot.address;
    const Place* meeting = nullptr;
    if (loops && leave_loop(leader, step, parting.only[leader].rounds)) {
      meeting = step.after;
    } else if (meet()) {
      meeting = join();
    }
    if (!parting.times++) parting.meeting = meeting;
    add_differences(deeds_, true, diff_.places_, parting.only);
  }

  void pass(size_t side, size_t count) {
    for (apart_ += count; count; --count, runs_[side]->pop()) {
      const ComparedStep& step = *peek(side, 0);
      const u64 start = std::exchange(starts_[side], 0);
      if (step.depth > floors_[side]) continue;
      floors_[side] = step.depth;
      if (step.from_spot.file) deeds_[side].add_lines(*step.run, start);
      if (step.calls) ++deeds_[side].calls[step.to];
    }
  }

  // Takes one run up to the step that falls through `latch`. False if it leaves by another way.
  bool leave_loop(size_t side, const ComparedStep& latch, u64& all_rounds) {
    u64 rounds = 0;
    for (size_t index = 0;; ++index, ++looks_) {
      if (index == kLookAhead) pass(side, std::exchange(index, 0));
      const ComparedStep* step = peek(side, index);
      if (!step || step->depth < latch.depth) return false;
      if (step->depth > latch.depth || step->from_spot.file != latch.from_spot.file) continue;
      rounds += step->from_spot == latch.from_spot;
      if (step->run->first->address > latch.from_spot.address ||
          step->from_spot.address <= latch.from_spot.address)
        continue;
      pass(side, index);
      deeds_[side].lines.clear();  // the other has run them too, in earlier rounds
      all_rounds += rounds;
      return true;
    }
  }

  // Takes both runs up to a step that they share, or else to their ends.
  bool meet() {
    std::array<Search, 2> searches{Search{0, floors_[0]}, Search{0, floors_[1]}};
    for (;;) {
      bool has_looked = false;
      for (const size_t side : {0, 1}) {
        Search& search = searches[side];
        const ComparedStep* step = next_on_floor(side, search);
        if (!step) continue;
        has_looked = true;
        const auto& others = searches[1 - side].seen;
        if (const auto twin = others.find(key_of(*step)); twin != others.end()) {
          pass(side, search.next - 1);
          pass(1 - side, twin->second);
          return true;
        }
        search.seen.try_emplace(key_of(*step), search.next - 1);
      }
      if (has_looked) continue;
      // No meeting is in sight. The run that seems to be behind gives up what it holds.
      const auto rank = [&](size_t side) {
        return std::tuple(searches[side].next == kLookAhead, searches[side].floor,
                          ~searches[side].address);
      };
      const size_t behind = rank(1) > rank(0);
      if (searches[behind].next < kLookAhead) break;
      pass(behind, std::exchange(searches[behind].next, 0));
      searches[behind].seen.clear();
    }
    for (const size_t side : {0, 1}) pass(side, searches[side].next);
    return false;
  }

  const ComparedStep* next_on_floor(size_t side, Search& search) {
    while (search.next < kLookAhead) {
      const ComparedStep* step = peek(side, search.next);
      if (!step) break;
      ++search.next;
      ++looks_;
      if (step->depth > search.floor) continue;
      search.floor = step->depth;
      search.address = step->from_spot.address;
      return step;
    }
    return nullptr;
  }

  // Both runs are about to take the same branch. They meet where the later one joins its code.
  const Place* join() {
    const std::array steps{peek(0, 0), peek(1, 0)};
    if (!steps[0]->from_spot.file) return steps[0]->to;
    const Place* joint =
        steps[steps[1]->run->first->address > steps[0]->run->first->address]->run->first;
    for (const size_t side : {0, 1})
      deeds_[side].add_lines(*steps[side]->run, starts_[side], joint->address);
    return joint;
  }

  Diff& diff_;
  const size_t thread_;
  const std::array<ComparedRun*, 2> runs_;
  Diagnostics& diagnostics_;
  std::map<std::tuple<std::string, u64, u64, u64>, size_t> indices_;  // of the partings
  u64 common_ = 0;
  u64 apart_ = 0;
  u64 looks_ = 0;
  // While the runs are apart:
  std::array<Deeds, 2> deeds_;
  std::array<u32, 2> floors_{};
  std::array<u64, 2> starts_{};  // of the code that is not shared, in each run's first step
};

Diff::Diff(trace::Trace& first, trace::Trace& second, const CodeChoice& code, bool with_libraries,
           Diagnostics& diagnostics, Progress& progress)
    : code_(code), places_(code_) {
  const profile::SampleFilter all;
  std::array walks{TraceWalk(first, places_, all, progress),
                   TraceWalk(second, places_, all, progress)};
  std::array<Deeds, 2> deeds;
  // Comparing a thread to its end also finds all the others.
  for (size_t index = 0; !index || index < std::max(threads_[0].size(), threads_[1].size());
       ++index) {
    std::array grounds{Ground{first, places_}, Ground{second, places_}};
    ComparedRun one(grounds[0], walks[0], code_, with_libraries, threads_[0], index);
    ComparedRun other(grounds[1], walks[1], code_, with_libraries, threads_[1], index);
    const std::array runs{&one, &other};
    progress.begin("Comparing");
    if (!index || index < std::min(threads_[0].size(), threads_[1].size()))
      Pair(*this, index, runs, diagnostics).compare();
    for (const size_t side : {0, 1}) {
      while (runs[side]->peek(0)) runs[side]->pop();
      for (const Walker::Run* run : runs[side]->runs()) deeds[side].add_lines(*run);
      for (const auto& [target, count] : runs[side]->calls()) deeds[side].calls[target] += count;
    }
  }
  add_differences(deeds, false, places_, only_);
  places_.finish(diagnostics);
}

}  // namespace bt::analysis::flow
