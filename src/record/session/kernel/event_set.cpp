#include "record/session/kernel/event_set.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "record/session/events/pmu.h"
#include "record/session/kernel/event_open.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

constexpr size_t kDefaultBufferSize = 512 << 10;  // what perf_event_mlock_kb allows by default
constexpr size_t kSmallestDefaultPages = 16;

std::vector<int> cpus_for(const Event& event, const TargetOptions& target) {
  std::vector<int> cpus = online_cpus();
  for (const int cpu : target.cpus)
    if (!std::ranges::binary_search(cpus, cpu)) fail("CPU {} is not online", cpu);
  // Mappings and names must be heard on every CPU, wherever samples are taken.
  if (event.attr.type == perfdata::EventType::kSoftware && event.attr.config == PERF_COUNT_SW_DUMMY)
    return cpus;
  for (const std::vector<int>* allowed : {&event.cpus, &target.cpus}) {
    if (allowed->empty()) continue;
    std::erase_if(cpus, [&](int cpu) { return !std::ranges::binary_search(*allowed, cpu); });
  }
  return cpus;
}

}  // namespace

EventSet::EventSet(std::vector<Event> events, std::span<const pid_t> threads,
                   const RecordOptions& options)
    : epoll_(epoll_create1(EPOLL_CLOEXEC)), starts_at_exec_(options.target.observes_command()) {
  if (!epoll_) fail_errno("epoll_create");
  for (Event& event : events) open(std::move(event), threads, options);
  if (opened_.empty()) fail("the threads to record have ended");
  connect_buffers(options.ring_pages);
}

void EventSet::open(Event event, std::span<const pid_t> threads, const RecordOptions& options) {
  set_flag(event.attr, OpenFlag::kDisabled);
  set_flag(event.attr, OpenFlag::kEnableOnExec, starts_at_exec_);
  set_flag(event.attr, perfdata::AttrFlag::kInherit, options.target.follows_children());
  const bool wants_every_level = !event.levels_given;
  std::vector<u64> ids;
  for (const int cpu : cpus_for(event, options.target)) {
    for (const pid_t thread : threads) {
      FileDescriptor fd = ids.empty() ? negotiate_event(event, thread, cpu, options.verbose)
                                      : open_event(event.attr, thread, cpu);
      if (!fd && !ids.empty() && errno != ESRCH) explain_refusal(event, thread, errno);
      if (!fd) continue;
      if (ioctl(fd.get(), PERF_EVENT_IOC_ID, &ids.emplace_back()) != 0) fail_errno(event.name);
      opened_.push_back({std::move(fd), cpu});
    }
  }
  kernel_was_denied_ |= wants_every_level && event.attr.is(perfdata::AttrFlag::kExcludeKernel);
  if (!ids.empty()) events_.push_back({event.attr, std::move(event.name), std::move(ids)});
}

bool EventSet::map_buffers(size_t pages) {
  buffers_.clear();
  for (const auto& [fd, cpu] : opened_) {
    std::unique_ptr<RingBuffer>& buffer = buffers_[cpu];
    if (!buffer) buffer = RingBuffer::map(fd.get(), pages);
    if (!buffer) return false;
  }
  return true;
}

void EventSet::connect_buffers(std::optional<size_t> wanted_pages) {
  const size_t page_size = sysconf(_SC_PAGESIZE);
  for (size_t pages = wanted_pages.value_or(kDefaultBufferSize / page_size); !map_buffers(pages);
       pages /= 2) {
    if (errno != EPERM) fail_errno(fmt::format("mapping a buffer of {} pages (-m)", pages));
    if (wanted_pages || pages <= kSmallestDefaultPages) {
      fail(
          "cannot lock {} KiB for each CPU's buffer: the mlock limit is used up. Use a smaller -m, "
          "or raise `ulimit -l` or kernel.perf_event_mlock_kb (now {})",
          pages * page_size / 1024, kernel_setting("perf_event_mlock_kb").value_or(0));
    }
  }
  std::map<int, int> owners;
  for (const auto& [fd, cpu] : opened_) {
    const auto [owner, is_first] = owners.emplace(cpu, fd.get());
    if (!is_first && ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, owner->second) != 0)
      fail_errno("sharing a buffer between events");
    epoll_event interest{EPOLLIN, {.fd = fd.get()}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd.get(), &interest) != 0) fail_errno("epoll_ctl");
  }
  running_ = opened_.size();
}

void EventSet::enable() {
  if (starts_at_exec_) return;
  for (const Opened& event : opened_) ioctl(event.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
}

void EventSet::disable() {
  for (const Opened& event : opened_) ioctl(event.fd.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void EventSet::drain(perfdata::ByteWriter& out) {
  epoll_event ready[256];
  const int count = epoll_wait(epoll_.get(), ready, std::size(ready), 0);
  for (const epoll_event& event : std::span(ready, std::max(count, 0))) {
    if (!(event.events & EPOLLHUP)) continue;
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, event.data.fd, nullptr);
    --running_;
  }
  for (const auto& [cpu, buffer] : buffers_) buffer->drain(out);
}

u64 EventSet::side_band_records() const {
  u64 total = 0;
  for (const auto& [cpu, buffer] : buffers_) total += buffer->side_band_records();
  return total;
}

u64 EventSet::lost() const {
  u64 total = 0;
  for (const Opened& event : opened_) {
    struct {
      u64 count, id, lost;
    } values{};
    if (read(event.fd.get(), &values, sizeof values) == sizeof values) total += values.lost;
  }
  return total;
}

}  // namespace bt::record
