#include "record/session/session.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "record/session/events/pmu.h"
#include "record/session/events/tracepoints.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeBetweenRounds = 100ms;
// Of the pump's thread. Unwinding is cheaper in batches, but generated code is read while it lasts.
constexpr auto kTimeBetweenBatches = 30ms;
constexpr size_t kLargestRound = 4 << 20;
constexpr auto kShortestRunToJudge = 250ms;

bool reaches_kernel(const perfdata::Attr& attr) {
  return !attr.is(perfdata::AttrFlag::kExcludeKernel) ||
         attr.branch_sample_type & perfdata::branch_filter::kKernel;
}

bool needs_data_mappings(const perfdata::Attr& attr) {
  return (attr.flags >> static_cast<int>(OpenFlag::kMmapData) & 1) != 0;
}

bool is_tracepoint(const perfdata::Attr& attr) {
  return attr.type == perfdata::EventType::kTracepoint;
}

// No record will tell of a wait that has begun already.
perfdata::ByteWriter waits_under_way(Bytes description, const perfdata::Header& header) {
  const perfdata::Event& event = header.events[0];
  const u64 now = time_by(event.attr.clock_id);
  perfdata::ByteWriter out;
  for_each_record(description, header, [&](const perfdata::Record& record) {
    if (record.type() != perfdata::RecordType::kComm) return;
    const auto comm = perfdata::CommRecord::parse(record);
    if (!TaskStatus(comm.tid).is_blocked()) return;
    out.begin_record(perfdata::RecordType::kSwitch, perfdata::misc::kSwitchOut);
    out.put<u32>(comm.pid).put<u32>(comm.tid).put<u64>(now).put<u64>(event.ids[0]);
    out.zeros(event.attr.samples(perfdata::field::kCpu) ? 8 : 0).end_record();
  });
  return out;
}

}  // namespace

Session::Session(std::vector<Event> events, const SamplingOptions& sampling,
                 const RecordOptions& options, Target& target)
    : options_(options),
      target_(target),
      control_(options.control),
      set_(prepare(std::move(events), sampling), target.threads(), options),
      header_(header_of(set_.events())) {
  if (options.output.switches()) target.signals().catch_switch();
  set_.connect_buffers(options.ring_pages, copies_.ring_pages);
}

// Mappings, names and switches must be heard on every CPU and at all times, wherever and whenever
// samples are taken.
std::vector<Event> Session::prepare(std::vector<Event> events, const SamplingOptions& sampling) {
  // Listing many processes takes seconds, for which copies of stacks cannot be held.
  const bool must_wait = sampling.call_graph == CallGraph::kUnwound &&
                         (options_.target.is_cpu_wide() || options_.target.is_of_user);
  const bool first_hears_all = !must_wait && events[0].cpus.empty() && events[0].cgroup.empty() &&
                               options_.target.cpus.empty() && !options_.is_gated();
  for (Event& event : events) event.starts_disabled = options_.starts_disabled;
  if (!first_hears_all) events.push_back(make_dummy_event(events[0].attr));
  apply_tracking(sampling, (first_hears_all ? events.front() : events.back()).attr);
  copies_ = ask_for_stack_copies(events, options_);
  return events;
}

std::vector<perfdata::EventToWrite> Session::events() const {
  std::vector<perfdata::EventToWrite> events = set_.events();
  for (perfdata::EventToWrite& event : events) {
    if (copies_.size) event.attr = after_unwinding(event.attr, copies_.kept);
    if (!options_.sampling.switch_events) set_flag(event.attr, OpenFlag::kContextSwitch, false);
  }
  if (options_.sampling.off_cpu) events.push_back(WaitTracker::make_event(events[0].attr));
  return events;
}

std::optional<perfdata::CpuTime> Session::cpu_time() {
  std::optional<perfdata::CpuTime> time = options_.is_gated() ? std::nullopt : target_.cpu_time();
  if (time) time->kernel_was_denied = set_.kernel_was_denied();
  return time;
}

void Session::start() {
  const auto any_event = [&](auto test) {
    return std::ranges::any_of(set_.events(), test, &perfdata::EventToWrite::attr);
  };
  const SamplingOptions& sampling = options_.sampling;
  if (sampling.off_cpu) watcher_.emplace(header_.events[0].attr.clock_id);
  if (copies_.size || sampling.off_cpu || options_.output.switches() || options_.overwrites) {
    stage_.emplace(header_,
                   LiveStage::Options{copies_.size ? std::optional(copies_.kept) : std::nullopt,
                                      sampling.off_cpu, sampling.switch_events},
                   files_, round_);
    stage_->count_waits(!options_.starts_disabled);
  }
  pump_.emplace(
      set_, header_,
      RecordPump::Options{stage_.has_value(), copies_.size != 0, watcher_ ? &*watcher_ : nullptr});
  series_->begin(any_event(reaches_kernel));
  // First, so that no mapping falls between /proc's list and the kernel's records.
  pump_->start();
  set_.enable_tracking();
  perfdata::ByteWriter description;
  perfdata::RecordBuilder builder(set_.events()[0].attr, description);
  target_.describe(builder, set_.events()[0].ids[0], any_event(needs_data_mappings));
  files_.hold(description.bytes(), header_);
  if (stage_) stage_->learn(description.bytes());
  series_->describe(description.bytes());
  set_.enable();
  if (watcher_ && !options_.target.observes_command())
    pump_->add(waits_under_way(description.bytes(), header_).bytes());
  began_ = Clock::now();
  target_.start();
}

// The first waits are short: the files of a program under another root can be reached only while it
// runs, and it may be brief.
void Session::wait(Clock::time_point round_end) const {
  const Clock::time_point now = Clock::now();
  Clock::duration most = std::min(round_end - now, (now - began_) / 2);
  if (pump_->fd() < 0) most = std::min<Clock::duration>(most, kTimeBetweenBatches);
  if (toggles_done_ < options_.toggles.size())
    most = std::min(most, began_ + options_.toggles[toggles_done_] - now);
  pollfd sources[] = {{pump_->fd(), POLLIN, 0},
                      {target_.signals().fd(), POLLIN, 0},
                      {companion_->fd(), POLLIN, 0},
                      {control_.fd(), POLLIN, 0}};
  poll(sources, std::size(sources),
       static_cast<int>(std::max(std::chrono::ceil<std::chrono::milliseconds>(most), 1ms).count()));
}

void Session::take_records(bool up_to_now) {
  std::deque<Pass> passes = pump_->take(up_to_now);
  for (const Pass& pass : passes) files_.hold(pass.records.bytes(), header_);
  for (Pass& pass : passes) {
    if (!stage_) round_.append(pass.records.bytes());
    pump_->give_back(stage_ ? stage_->add(std::move(pass)) : std::move(pass));
  }
}

void Session::end_round() {
  target_.measure_cpu_time();
  series_->add_round(companion_->complete(round_.bytes()));
  round_.clear();
}

// Takes in all that has happened until now.
void Session::cut_waits() {
  const u64 now = time_by(header_.events[0].attr.clock_id);
  take_records(true);
  if (stage_) stage_->cut_waits(now);
}

void Session::set_enabled(bool on, std::string_view event) {
  const bool concerns_waits = watcher_ && (event.empty() || event == "offcpu-time");
  if (!set_.set_enabled(on, event) && !concerns_waits)
    return target_.diagnostics().warn("--control: there is no event {}", event);
  if (concerns_waits) {
    cut_waits();
    stage_->count_waits(on);
  }
  if (!options_.output.quiet)
    target_.diagnostics().note("{} {}", event.empty() ? "events" : event,
                               on ? "enabled" : "disabled");
}

void Session::follow_delay() {
  while (toggles_done_ < options_.toggles.size() &&
         Clock::now() >= began_ + options_.toggles[toggles_done_])
    set_enabled(toggles_done_++ % 2 == 0);
}

void Session::obey(std::string_view command) {
  const std::string_view verb = take_word(command);
  if (verb == "enable" || verb == "disable") {
    set_enabled(verb == "enable", trim(command));
  } else if (verb == "stop") {
    target_.signals().request_end();
  } else if (verb == "evlist") {
    for (const perfdata::EventToWrite& event : events())
      target_.diagnostics().note("{}", event.name);
  } else if (verb != "ping" && verb != "snapshot") {  // a snapshot is of a hardware trace
    target_.diagnostics().warn("--control: '{}' is not enable, disable, stop, evlist or ping",
                               verb);
  }
  control_.acknowledge();
}

void Session::tell_of_waiting() {
  const std::optional<perfdata::CpuTime> time = cpu_time();
  const std::chrono::duration<double> elapsed = Clock::now() - began_;
  if (!time || !options_.target.observes_command() || options_.output.quiet || watcher_ ||
      elapsed < kShortestRunToJudge)
    return;
  const double running = static_cast<double>(time->user + time->system) / 1e9;
  const double queued = static_cast<double>(target_.time_queued()) / 1e9;
  if (2 * (running + queued) > elapsed.count()) return;
  target_.diagnostics().note(
      "the command was mostly waiting: it ran for {:.2f} of {:.2f} s; `record --off-cpu` shows "
      "where",
      running, elapsed.count());
}

void Session::run(std::vector<perfdata::EventToWrite> written, perfdata::FeatureSections features,
                  Companion& companion) {
  companion_ = &companion;
  if (std::ranges::any_of(written, is_tracepoint, &perfdata::EventToWrite::attr))
    features[perfdata::Feature::kTracingData] = describe_tracepoints(written);
  if (perfdata::ByteWriter groups = set_.describe_groups(); !groups.empty())
    features[perfdata::Feature::kGroupDesc] = std::move(groups);
  const size_t window = options_.ring_pages ? *options_.ring_pages * sysconf(_SC_PAGESIZE)
                                            : EventSet::kDefaultBufferSize;
  series_.emplace(options_.output, std::move(written), std::move(features), files_,
                  options_.overwrites ? window * online_cpus().size() : 0);
  start();
  SignalQueue& signals = target_.signals();
  for (Clock::time_point round_end = began_ + kTimeBetweenRounds;;) {
    wait(round_end);
    signals.read();
    follow_delay();
    while (const std::optional<std::string> command = control_.next_command()) obey(*command);
    take_records(false);
    if (companion.has_ended(target_.workload(), set_) || signals.end_signal()) break;
    if (signals.take_switch() || series_->is_switch_due()) {
      cut_waits();
      end_round();
      series_->switch_file(target_.options().observes_command() ? std::nullopt : cpu_time());
    } else if (Clock::now() >= round_end || round_.size() >= kLargestRound) {
      round_end = Clock::now() + kTimeBetweenRounds;
      end_round();
    }
    if (!series_->is_full()) continue;
    if (!options_.output.quiet) target_.diagnostics().note("the recording has reached --max-size");
    signals.request_end();
    break;
  }
  set_.disable();
  companion.stop();
  tell_of_waiting();
  cut_waits();
  pump_.reset();
  end_round();
  const bool is_whole_time = !options_.output.switches() || !options_.target.observes_command();
  series_->finish(set_.lost(), is_whole_time ? cpu_time() : std::nullopt);
}

}  // namespace bt::record
