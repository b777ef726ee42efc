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

constexpr size_t kSmallestDefaultPages = 16;

std::vector<int> cpus_for(const Event& event, const TargetOptions& target) {
  std::vector<int> cpus = online_cpus();
  for (const int cpu : target.cpus)
    if (!std::ranges::binary_search(cpus, cpu)) fail("CPU {} is not online", cpu);
  // Mappings and names must be heard on every CPU, wherever samples are taken.
  if (event.is_dummy()) return cpus;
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
}

void EventSet::open(Event event, std::span<const pid_t> threads, const RecordOptions& options) {
  using perfdata::AttrFlag;
  if (!event.is_member) leaders_.clear();
  if (event.is_member && leaders_.empty()) return;  // the threads have ended
  if (event.is_member) event.cgroup = asked_[leader_].cgroup;
  // A member follows its leader.
  set_flag(event.attr, OpenFlag::kDisabled, !event.is_member);
  set_flag(event.attr, OpenFlag::kEnableOnExec,
           starts_at_exec_ && !event.is_member && !event.starts_disabled);
  const bool inherits = event.is_member ? events_[leader_].attr.is(AttrFlag::kInherit)
                                        : options.target.follows_children();
  set_flag(event.attr, AttrFlag::kInherit, inherits);
  const FileDescriptor cgroup = event.cgroup.empty() ? FileDescriptor() : open_cgroup(event.cgroup);
  const bool wants_every_level = !event.levels_given;
  std::vector<u64> ids;
  for (const int cpu : cpus_for(event, options.target)) {
    for (const pid_t thread : threads) {
      const auto leader = leaders_.find({cpu, thread});
      if (event.is_member && leader == leaders_.end()) continue;
      const Placement placement{event.is_member ? leader->second : -1, static_cast<bool>(cgroup)};
      const pid_t subject = cgroup ? cgroup.get() : thread;
      FileDescriptor fd = ids.empty()
                              ? negotiate_event(event, subject, cpu, options.verbose, placement)
                              : open_event(event.attr, subject, cpu, placement);
      if (!fd && !ids.empty() && errno != ESRCH) explain_refusal(event, thread, errno);
      if (!fd) continue;
      if (ioctl(fd.get(), PERF_EVENT_IOC_ID, &ids.emplace_back()) != 0) fail_errno(event.name);
      if (!event.filter.empty() &&
          ioctl(fd.get(), PERF_EVENT_IOC_SET_FILTER, event.filter.c_str()) != 0)
        fail_errno(
            fmt::format("the kernel refuses the filter '{}' for {}", event.filter, event.name));
      if (!event.is_member) leaders_[{cpu, thread}] = fd.get();
      opened_.push_back({std::move(fd), cpu, events_.size()});
    }
  }
  kernel_was_denied_ |= wants_every_level && event.attr.is(AttrFlag::kExcludeKernel);
  if (ids.empty()) return;
  if (inherits && !event.attr.is(AttrFlag::kInherit) && !options.target.is_cpu_wide())
    options.output.diagnostics->warn("with :S this kernel leaves out new threads and children");
  if (!event.is_member) leader_ = events_.size();
  events_.push_back({event.attr, event.name, std::move(ids)});
  asked_.push_back(std::move(event));
}

perfdata::ByteWriter EventSet::describe_groups() const {
  perfdata::ByteWriter groups;
  u32 count = 0;
  for (size_t leader = 0, end = 1; leader < asked_.size(); leader = end++) {
    while (end < asked_.size() && asked_[end].is_member) ++end;
    if (end == leader + 1) continue;
    const std::string& name = asked_[leader].group_name;
    groups.counted_string(name.empty() ? "{anon_group}" : name)
        .put<u32>(leader)
        .put<u32>(end - leader);
    ++count;
  }
  return count ? perfdata::ByteWriter().put<u32>(count).append(groups.bytes()) : groups;
}

bool EventSet::map_buffers(size_t pages) {
  buffers_.clear();
  for (const auto& [fd, cpu, event] : opened_) {
    std::unique_ptr<RingBuffer>& buffer = buffers_[cpu];
    if (!buffer) buffer = RingBuffer::map(fd.get(), pages);
    if (!buffer) return false;
  }
  return true;
}

void EventSet::connect_buffers(std::optional<size_t> demanded_pages, size_t wanted_pages) {
  const size_t page_size = sysconf(_SC_PAGESIZE);
  for (size_t pages =
           demanded_pages.value_or(wanted_pages ? wanted_pages : kDefaultBufferSize / page_size);
       !map_buffers(pages); pages /= 2) {
    if (errno != EPERM && (errno != ENOMEM || demanded_pages))
      fail_errno(fmt::format("mapping a buffer of {} pages (-m)", pages));
    if (demanded_pages || pages <= kSmallestDefaultPages) {
      fail(
          "cannot lock {} KiB for each CPU's buffer: the mlock limit is used up. Use a smaller -m, "
          "or raise `ulimit -l` or kernel.perf_event_mlock_kb (now {})",
          pages * page_size / 1024, kernel_setting("perf_event_mlock_kb").value_or(0));
    }
  }
  std::map<int, int> owners;
  for (const auto& [fd, cpu, event] : opened_) {
    const auto [owner, is_first] = owners.emplace(cpu, fd.get());
    if (!is_first && ioctl(fd.get(), PERF_EVENT_IOC_SET_OUTPUT, owner->second) != 0)
      fail_errno("sharing a buffer between events");
    epoll_event interest{EPOLLIN, {.fd = fd.get()}};
    if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd.get(), &interest) != 0) fail_errno("epoll_ctl");
  }
  running_ = opened_.size();
}

void EventSet::enable_tracking() {
  if (starts_at_exec_) return;
  if (asked_.back().is_dummy())
    set_enabled(true, asked_.back().name);
  else
    enable();
}

void EventSet::enable() {
  if (starts_at_exec_) return;
  for (const Opened& each : opened_)
    if (!asked_[each.event].starts_disabled) ioctl(each.fd.get(), PERF_EVENT_IOC_ENABLE, 0);
}

bool EventSet::set_enabled(bool on, std::string_view name) {
  bool found = false;
  for (const Opened& each : opened_) {
    const Event& event = asked_[each.event];
    const bool is_meant =
        name.empty() ? !event.is_dummy() && !event.is_member
                     : event.name == name || event.name.starts_with(std::string(name) + ':');
    if (is_meant) ioctl(each.fd.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    found |= is_meant;
  }
  return found;
}

void EventSet::disable() {
  for (const Opened& event : opened_) ioctl(event.fd.get(), PERF_EVENT_IOC_DISABLE, 0);
}

void EventSet::drain(const std::function<void(Bytes)>& take) {
  epoll_event ready[256];
  const int count = epoll_wait(epoll_.get(), ready, std::size(ready), 0);
  for (const epoll_event& event : std::span(ready, std::max(count, 0))) {
    if (!(event.events & EPOLLHUP)) continue;
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, event.data.fd, nullptr);
    --running_;
  }
  for (const auto& [cpu, buffer] : buffers_) buffer->drain(take);
}

u64 EventSet::side_band_records() const {
  u64 total = 0;
  for (const auto& [cpu, buffer] : buffers_) total += buffer->side_band_records();
  return total;
}

u64 EventSet::lost() const {
  u64 total = 0;
  // Each event has a count, an id and its losses. A group starts with its size and its leader.
  std::vector<u64> words(1 + 3 * events_.size());
  for (const Opened& each : opened_) {
    const u64 format = events_[each.event].attr.read_format;
    const bool is_group = format & perfdata::read_format::kGroup;
    if (format & perfdata::read_format::kLost && !(is_group && asked_[each.event].is_member) &&
        read(each.fd.get(), words.data(), 8 * words.size()) > 0)
      total += words[2 + is_group];
  }
  return total;
}

}  // namespace bt::record
