#include "analysis/flow/flow_crash.h"

#include <algorithm>

namespace bt::analysis::flow {
namespace {

constexpr size_t kLongestRound = 16;
// Enough to count the rounds of a recursion that has filled a stack.
constexpr size_t kMostRecentLines = 1 << 20;

// From the end, so that the last round is a whole one.
std::vector<Crashes::Step> fold_last(const std::deque<Crashes::Step>& steps, size_t most) {
  std::vector<Crashes::Step> folded;
  for (size_t end = steps.size(); end && folded.size() < most;) {
    size_t length = 1;
    size_t rounds = 1;
    for (size_t tried = 1; tried <= kLongestRound && 2 * tried <= end; ++tried) {
      size_t alike = 0;
      while (alike + tried < end &&
             steps[end - 1 - alike].line == steps[end - 1 - alike - tried].line)
        ++alike;
      if (alike < tried || (alike / tried + 1) * tried <= length * rounds) continue;
      length = tried;
      rounds = alike / tried + 1;
    }
    const size_t first = folded.size();
    for (size_t i = 0; i < length; ++i) folded.push_back(steps[end - 1 - i]);
    folded[first].repeats = rounds;
    folded[first].length = length;
    end -= length * rounds;
  }
  std::ranges::reverse(folded);
  return folded;
}

}  // namespace

class Crashes::Watcher final : public CallSink {
 public:
  Watcher(std::vector<Crash>& crashes, const Thread& thread, const perfdata::ThreadNotes& notes,
          u64 lines, bool with_libraries)
      : crashes_(crashes),
        thread_(thread),
        notes_(notes),
        lines_(lines),
        with_libraries_(with_libraries) {}

  void open(const Label& label, bool) override {
    const symbols::Object* outer = open_.empty() ? nullptr : open_.back().object;
    open_.push_back(label);
    if (!label.object) open_.back().object = outer;
  }
  void close() override { open_.pop_back(); }
  void cut_short() override { add_fault_before_trace(); }
  void add(const Label& label) override {
    if (label.kind == Label::Kind::kCrash) return add_crash(label);
    if (label.kind != Label::Kind::kSourceLine || (!notes_.fault && !notes_.fatal) ||
        (!with_libraries_ && is_library(label.line.file->object)))
      return;
    if (recent_.size() == kMostRecentLines) recent_.pop_front();
    recent_.push_back({label.line, open_.back().text});
  }

 private:
  bool is_library(const symbols::Object* object) {
    if (object != judged_) is_library_ = is_system_library(judged_ = object);
    return is_library_;
  }

  // Its stack is that of the first `calls` open ones, of which the last has come to `line`.
  Crash& add_crash(const perfdata::ThreadNotes::Signal& signal, bool is_fatal, size_t calls,
                   Line line) {
    has_seen_fault_ |= !is_fatal;
    Crash& crash = crashes_.emplace_back(Crash{thread_, signal, is_fatal});
    while (calls--)
      crash.stack.emplace_back(open_[calls]).line = std::exchange(line, open_[calls].line);
    return crash;
  }

  void add_crash(const Label& note) {
    const bool is_fatal = !notes_.fault || *note.text != notes_.fault->describe();
    const auto& signal = is_fatal ? notes_.fatal : notes_.fault;
    if (!signal) return;
    if (is_fatal) add_fault_before_trace();
    add_crash(*signal, is_fatal, open_.size(), note.line).last_lines = fold_last(recent_, lines_);
    recent_.clear();
  }

  // A handler can take more branches than are kept. The fault's stack is still there, below it.
  void add_fault_before_trace() {
    if (!notes_.fault || has_seen_fault_) return;
    const auto handler =
        std::ranges::find(open_.rbegin(), open_.rend(), Label::Kind::kSignalHandler, &Label::kind);
    if (handler != open_.rend())
      add_crash(*notes_.fault, false, open_.rend() - handler - 1, handler->line);
  }

  std::vector<Crash>& crashes_;
  const Thread thread_;
  const perfdata::ThreadNotes& notes_;
  const u64 lines_;
  const bool with_libraries_;
  std::vector<Label> open_;
  std::deque<Step> recent_;
  const symbols::Object* judged_ = nullptr;
  bool is_library_ = true;
  bool has_seen_fault_ = false;
};

Crashes::Crashes(trace::Trace& trace, const Options& options, bool with_libraries,
                 const profile::SampleFilter& threads, Diagnostics& diagnostics, Progress& progress)
    : places_(options.code) {
  if (std::ranges::none_of(trace.notes(),
                           [](const auto& it) { return it.second.fault || it.second.fatal; }))
    return;
  std::deque<Watcher> watchers;
  TraceWalk(trace, places_, threads, progress)
      .run({.lines = true, .plt = options.plt}, [&](const Thread& thread) -> CallSink& {
        return watchers.emplace_back(crashes_, thread, trace.notes_of(thread.tid), options.tail,
                                     with_libraries);
      });
  places_.finish(diagnostics);
}

}  // namespace bt::analysis::flow
