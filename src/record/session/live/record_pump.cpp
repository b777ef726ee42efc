#include "record/session/live/record_pump.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "record/session/kernel/sample_parts.h"

namespace bt::record {
namespace {

// Beyond this the kernel is left to drop records, and to count them.
constexpr size_t kMostQueuedBytes = 128 << 20;
constexpr size_t kMostSpareBuffers = 32;
constexpr std::chrono::milliseconds kLongestPause{10};

// Any thread may ask for short turns, and since Linux 6.12 then runs as soon as it wakes:
// sched_setattr(2). A higher priority takes privileges.
void ask_to_run_promptly() {
  const struct {
    u32 size = 48, policy = SCHED_OTHER;
    u64 flags = 0;
    i32 nice = getpriority(PRIO_PROCESS, 0);
    u32 priority = 0;
    u64 runtime = 200'000, deadline = 0, period = 0;
  } request;
  if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &request, 0);
  setpriority(PRIO_PROCESS, gettid(), -10);
}

}  // namespace

RecordPump::RecordPump(EventSet& set, const perfdata::Header& header, const Options& options)
    : set_(set), header_(header), options_(options), wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) fail_errno("eventfd");
}

RecordPump::~RecordPump() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  eventfd_write(wake_.get(), 1);
  thread_.join();
}

void RecordPump::add(Bytes records) {
  const std::scoped_lock lock(mutex_);
  added_.append(records);
}

void RecordPump::start() {
  if (options_.has_thread) thread_ = std::thread([this] { run(); });
}

void RecordPump::run() try {
  using std::chrono::nanoseconds;
  ask_to_run_promptly();
  const auto began = std::chrono::steady_clock::now();
  for (bool is_awaited = false;;) {
    const nanoseconds pause =
        options_.watcher ? nanoseconds(WaitWatcher::kInterval)
                         : std::clamp<nanoseconds>((std::chrono::steady_clock::now() - began) / 4,
                                                   std::chrono::milliseconds(1), kLongestPause);
    const timespec timeout{0, is_awaited ? 0 : pause.count()};
    pollfd sources[] = {{wake_.get(), POLLIN, 0}, {set_.fd(), POLLIN, 0}};
    ppoll(sources, std::size(sources), &timeout, nullptr);
    if (eventfd_t count = 0; sources[0].revents) eventfd_read(wake_.get(), &count);
    std::unique_lock lock(mutex_);
    if (is_ending_) return;
    const bool is_full = queued_bytes_ > kMostQueuedBytes && passes_made_ >= passes_wanted_;
    is_awaited = passes_made_ + 1 < passes_wanted_;
    lock.unlock();
    if (is_full)
      std::this_thread::sleep_for(kLongestPause);
    else
      make_pass();
  }
} catch (const std::exception&) {
  const std::scoped_lock lock(mutex_);
  failure_ = std::current_exception();
  made_pass_.notify_all();
}

void RecordPump::append_trimmed(const perfdata::Record& record, perfdata::ByteWriter& out) const {
  if (!options_.trims_stacks || record.type() != perfdata::RecordType::kSample || !record.event ||
      !record.event->attr.has_copied_stack()) {
    out.append(record.bytes());
    return;
  }
  const auto sample = perfdata::Sample::parse(record);
  const SampleParts parts(record, sample);
  out.begin_record(record.type(), record.misc).append(parts.before_stack);
  append_stack_copy(out, sample.user_stack, sample.user_stack_filled);
  out.append(parts.after_stack).end_record();
}

void RecordPump::make_pass() {
  {
    const std::scoped_lock lock(mutex_);
    next_.records.append(std::exchange(added_, {}).bytes());
  }
  set_.drain([&](Bytes records) {
    for_each_record(records, header_,
                    [&](const perfdata::Record& record) { append_trimmed(record, next_.records); });
  });
  if (WaitWatcher* watcher = options_.watcher) {
    for_each_record(next_.records.bytes(), header_,
                    [&](const perfdata::Record& record) { watcher->note(record); });
    watcher->look(next_.glimpses);
  }
  const auto is_empty = [](const Pass& pass) {
    return pass.records.empty() && pass.glimpses.empty();
  };
  const std::scoped_lock lock(mutex_);
  ++passes_made_;
  made_pass_.notify_all();
  if (is_empty(next_)) {
    if (passes_.empty() || !is_empty(passes_.back())) passes_.emplace_back();
    return;
  }
  queued_bytes_ += next_.records.size();
  for (const Glimpse& glimpse : next_.glimpses) queued_bytes_ += glimpse.stack.size();
  passes_.push_back(std::exchange(next_, {}));
  if (spare_.empty()) return;
  next_.records = std::move(spare_.back());
  spare_.pop_back();
}

std::deque<Pass> RecordPump::take(bool up_to_now) {
  if (!options_.has_thread) make_pass();
  std::unique_lock lock(mutex_);
  if (up_to_now && options_.has_thread) {
    passes_wanted_ = passes_made_ + 3;  // one may be under way
    eventfd_write(wake_.get(), 1);
    made_pass_.wait(lock, [&] { return failure_ || passes_made_ >= passes_wanted_; });
  }
  if (failure_) std::rethrow_exception(failure_);
  queued_bytes_ = 0;
  return std::exchange(passes_, {});
}

void RecordPump::give_back(Pass pass) {
  if (pass.records.empty()) return;
  pass.records.clear();
  const std::scoped_lock lock(mutex_);
  if (spare_.size() < kMostSpareBuffers) spare_.push_back(std::move(pass.records));
}

}  // namespace bt::record
