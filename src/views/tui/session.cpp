#include "views/tui/session.h"

#include <unistd.h>

#include <csignal>
#include <deque>
#include <future>

#include "analysis/doctor/diagnose.h"
#include "base/error.h"
#include "base/parallel.h"
#include "profile/symbolize/symbolize.h"
#include "views/tui/screens.h"
#include "views/tui/terminal.h"
#include "views/tui/view.h"

namespace bt::tui {

Session::Session(const Setup& setup, Progress& progress, Diagnostics& diagnostics)
    : setup_(setup), progress_(progress), diagnostics_(diagnostics), finder_(setup.sources) {
  const Settings settings{setup.report, setup.request.naming.inlines};
  load(settings);
  doctor::warn_of_unknowns(named(settings.inlines), diagnostics);
  apply(settings);
  if (table().totals[0].samples == 0) turn_table(false);
}

text::ReportPlan Session::plan_for(const Settings& settings, const stream::Recording& recording,
                                   Diagnostics& diagnostics) const {
  text::ReportPlan plan = settings.report.plan_for(recording, setup_.request, diagnostics);
  if (settings.object) plan.analysis.filter.objects = {*settings.object};
  return plan;
}

// With all that any key can ask for later, except times, which would keep nearly every sample
// apart.
void Session::load(const Settings& settings) {
  using namespace profile::need;
  progress_.begin("Opening the recording");
  profile::Needs needs = 0;
  const auto needs_of = [&](const stream::Recording& recording) {
    if (needs) return needs;
    needs = plan_for(settings, recording, diagnostics_).needs | kComm | kPid | kTid | kCpu |
            kRunTimeAddresses | kChains | kSource;
    if (recording.header().any_event(&perfdata::Attr::has_branch_history))
      needs |= kHistories | kBranchSites | kMisses | kPasses;
    if (recording.trace_samples()) needs |= kRanges | kMisses;
    return needs;
  };
  profile::Profile loaded = profile::load(setup_.request, settings.report.trace_view(), needs_of,
                                          diagnostics_, progress_);
  if (std::ranges::none_of(loaded.totals, &profile::Weight::samples))
    fail("{}", why_no_samples(setup_.request, loaded));
  loaded_view_ = settings.report.trace_view();
  loaded_needs_ = needs;
  named_ = {};
  named_[setup_.request.naming.inlines] = std::move(loaded);
  branches_.reset();
}

const profile::Profile& Session::named(bool inlines) {
  if (named_[inlines]) return *named_[inlines];
  profile::Naming naming = named_[!inlines]->naming;
  naming.inlines = inlines;
  return named_[inlines].emplace(symbolized(*named_[!inlines], naming, progress_));
}

void Session::apply(Settings settings) {
  if (!settings.inlines && setup_.request.naming.is_mine) fail("--mine needs inlined frames");
  Diagnostics unheard;
  const profile::Profile& now = named(settings.inlines);
  const bool changes_view = now.inputs[0].is_trace && settings.report.trace_view() != loaded_view_;
  if (changes_view || (plan_for(settings, now.recording(), unheard).needs & ~loaded_needs_ &
                       profile::need::kTime)) {
    if (!setup_.request.can_read_again())
      fail("A pipe is read only once: start with {}",
           changes_view ? "-b or --branch-history" : "-s time");
    load(settings);
  }
  report_.reset();
  annotator_.reset();
  settings_ = std::move(settings);
  profile_ = select(named(settings_.inlines), {.covers = settings_.covers()});
  plan_ = plan_for(settings_, recording(), unheard);
  progress_.begin("Merging");
  report_.emplace(analysis::make_report(profile_, plan_.analysis));
  if (changes_view) {
    table_ = 0;
    if (table().totals[0].samples == 0) turn_table(false);
  }
}

text::Appearance Session::appearance() const {
  text::Appearance appearance = setup_.appearance;
  appearance.short_names = settings_.labels().short_names;
  return appearance;
}

bool Session::turn_table(bool backwards) {
  const size_t count = report_->tables.size();
  for (size_t step = 1; step < count; ++step) {
    const size_t next = (table_ + (backwards ? count - step : step)) % count;
    if (std::ranges::none_of(report_->tables[next].totals, &profile::Weight::samples)) continue;
    table_ = next;
    annotator_.reset();
    return true;
  }
  return false;
}

const std::vector<analysis::BranchSite>& Session::branch_sites() {
  if (!branches_) branches_ = analysis::find_branch_sites(whole());
  return *branches_;
}

std::vector<analysis::SourceBranch> Session::source_branches() {
  return merge_by_source(branch_sites(), whole().naming, plan_.analysis.filter, progress_);
}

const analysis::Annotator& Session::annotator() {
  if (!annotator_)
    annotator_.emplace(
        select(named(true), {event(), settings_.covers()}), finder_,
        analysis::AnnotationOptions{.children = profile_.events[event()].attr.has_call_chain(),
                                    .branches = branch_sites()});
  return *annotator_;
}

// The main thread only reads keys and paints. All work, even the drawing of a view, is done on
// another thread, so that nothing can keep `q` from being heard.
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kUnnoticed(150);
constexpr int kPollMilliseconds = 30;

class Application {
 public:
  Application(const Setup& setup, Diagnostics& diagnostics)
      : setup_(setup), diagnostics_(diagnostics), terminal_(setup.appearance.colour) {}

  [[noreturn]] void run() {
    work(milliseconds(0), [this] {
      session_.emplace(setup_, progress_, diagnostics_);
      screens_.open(make_report_view(*session_));
    });
    while (!screens_.empty() && !terminal_.has_hung_up()) {
      if (const std::optional<Key> key = terminal_.read_key(typed_.empty() ? 500 : 0))
        typed_.push_back(*key);
      if (typed_.empty()) continue;
      const Key key = typed_.front();
      typed_.pop_front();
      progress_.begin("Working");
      work(kUnnoticed, [&] { screens_.handle(key); });
    }
    quit();
  }

 private:
  // Without waiting for the work in hand, or taking a large profile apart.
  [[noreturn]] void quit() {
    terminal_.close();
    std::fputs(diagnostics_.lines().c_str(), stderr);
    _exit(0);
  }

  void work(milliseconds patience, const std::function<void()>& task) {
    Canvas canvas = terminal_.blank_canvas();
    std::future<void> done = std::async(std::launch::async, [&] {
      // These are for the thread that has the terminal.
      sigset_t signals;
      sigemptyset(&signals);
      sigaddset(&signals, SIGTSTP);
      sigaddset(&signals, SIGWINCH);
      pthread_sigmask(SIG_BLOCK, &signals, nullptr);
      with_threads(setup_.threads, [&] {
        task();
        screens_.draw(canvas);
      });
    });
    for (; done.wait_for(patience) != std::future_status::ready; patience = milliseconds(0)) {
      show_progress();
      const std::optional<Key> key = terminal_.read_key(kPollMilliseconds);
      if ((key && key->code == 'q') || terminal_.has_hung_up()) quit();
      if (key) typed_.push_back(*key);
    }
    done.get();
    shown_ = std::move(canvas);
    terminal_.show(shown_);
  }

  bool has_terminals_size(const Canvas& canvas) const {
    const Area now = terminal_.blank_canvas().area();
    return now.height == canvas.area().height && now.width == canvas.area().width;
  }

  void show_progress() {
    Canvas canvas = terminal_.blank_canvas();
    Area area = canvas.area();
    if (has_terminals_size(shown_))
      canvas = shown_;
    else
      canvas.put(area.take_top(1), StyledLine(" backtrail report"), true);
    canvas.put(area.take_bottom(1),
               StyledLine(" " + progress_.describe() + " ").add(key_hints("q quit")));
    terminal_.show(canvas);
  }

  const Setup& setup_;
  Diagnostics& diagnostics_;
  Terminal terminal_;
  Progress progress_{false};
  std::optional<Session> session_;
  Screens screens_;
  Canvas shown_{0, 0};
  std::deque<Key> typed_;
};

}  // namespace

void run(const Setup& setup, Diagnostics& diagnostics) { Application(setup, diagnostics).run(); }

}  // namespace bt::tui
