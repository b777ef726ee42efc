#include "record/session/kernel/event_open.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/text.h"
#include "formats/perfdata/attr.h"
#include "formats/perfdata/writer_records.h"
#include "record/session/events/pmu.h"
#include "record/session/events/sampling.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

// As `perf record -vv` prints it.
std::string attr_text(const perfdata::Attr& attr) {
  std::string text = "perf_event_attr:\n";
  const auto add = [&](std::string_view name, std::string_view value) {
    if (value != "0") text += fmt::format("  {:<32} {}\n", name, value);
  };
  add("type", std::to_string(static_cast<u32>(attr.type)));
  add("config", c_hex(attr.config));
  for (const auto& [name, value] : perfdata::fields_set(attr)) add(name, value);
  add("config3", c_hex(attr.config3));
  return text;
}

using perfdata::Attr;
using perfdata::AttrFlag;

bool is_denial(int code) { return code == EACCES || code == EPERM; }
bool is_lack(int code) { return code == ENOENT || code == EOPNOTSUPP || code == ENODEV; }

// Drops the newest feature that an older kernel would not know. False if none is left.
bool drop_newest_feature(Attr& attr) {
  const auto drop = [](u64& bits, u64 mask) { return std::exchange(bits, bits & ~mask) & mask; };
  const auto bit = [](OpenFlag flag) { return u64{1} << static_cast<int>(flag); };
  return drop(attr.read_format, perfdata::read_format::kLost) ||                // Linux 6.0
         drop(attr.flags, bit(OpenFlag::kBuildId)) ||                           // 5.12
         drop(attr.branch_sample_type, perfdata::branch_filter::kHwIndex) ||    // 5.7
         drop(attr.flags, bit(OpenFlag::kKsymbol) | bit(OpenFlag::kBpfEvent));  // 5.1
}

void restrict_to_user(Event& event) {
  set_flag(event.attr, AttrFlag::kExcludeKernel);
  set_flag(event.attr, AttrFlag::kExcludeHypervisor);
  event.levels_given = true;
  event.name += event.name.find_first_of(":/") == std::string::npos ? ":u" : "u";
}

// Newer kernels count that as sampling the kernel, even if no sample can fall there.
bool asks_for_kernel_frames_in_vain(const Attr& attr) {
  return attr.samples(perfdata::field::kCallchain) && attr.is(AttrFlag::kExcludeKernel) &&
         !attr.is(AttrFlag::kExcludeCallchainKernel);
}

std::string explain_denial(const Event& event, pid_t thread) {
  const bool in_kernel = !event.attr.is(AttrFlag::kExcludeKernel) ||
                         event.attr.branch_sample_type & perfdata::branch_filter::kKernel;
  const bool is_tracepoint = event.attr.type == perfdata::EventType::kTracepoint;
  const int needed = is_tracepoint ? -1 : thread == -1 ? 0 : in_kernel ? 1 : 2;
  constexpr const char* kWhat[] = {"tracepoints", "whole CPUs", "the kernel", "your own programs"};
  const i64 paranoid = kernel_setting("perf_event_paranoid").value_or(2);
  if (paranoid > needed && geteuid() != 0) {
    return fmt::format(
        "kernel.perf_event_paranoid is {}, and sampling {} needs {} or less. Run `sudo sysctl "
        "kernel.perf_event_paranoid={}`, or get CAP_PERFMON",
        paranoid, kWhat[needed + 1], needed, needed);
  }
  return "permission denied. Another user's process needs CAP_PERFMON or CAP_SYS_PTRACE; in a "
         "container, the seccomp profile must allow perf_event_open (--cap-add PERFMON)";
}

std::string explain_lack(const Event& event) {
  const bool is_software = event.attr.type == perfdata::EventType::kSoftware;
  if (event.attr.has_branch_call_stack())
    return "the CPU cannot record LBR call stacks for it. Use -g";
  if (!is_software && Pmu::cores().empty()) {
    return "this machine has no hardware PMU, as is usual in a virtual machine. Use -e cpu-clock, "
           "or have the hypervisor pass the PMU through";
  }
  if (event.attr.has_branch_history())
    return "the CPU cannot record these branches for it. Use --branch-source software";
  if (event.attr.precise_ip()) return "the CPU cannot sample it that precisely. Use fewer p's";
  return "the CPU does not have it, or cannot sample it";
}

// As in perf, $PERF_CPUID replaces the CPU's own.
bool is_intel() {
  const char* chosen = std::getenv("PERF_CPUID");
  const std::string cpu = read_regular_file("/proc/cpuinfo").value_or("");
  return (chosen ? chosen : value_of(cpu, "vendor_id")).starts_with("GenuineIntel");
}

// A PMU says EINVAL for what it cannot sample, but so does the kernel for a clock, a size or a
// flag.
bool has_hardware_for(const Attr& asked, pid_t thread, int cpu) {
  using namespace perfdata::field;
  Attr bare = asked;
  bare.sample_type &= kIp | kBranchStack;
  bare.read_format = bare.sample_regs_user = bare.sample_stack_user = bare.sample_max_stack = 0;
  bare.clock_id = 0;
  bare.flags = 0;
  using enum AttrFlag;
  for (const AttrFlag flag :
       {kExcludeUser, kExcludeKernel, kExcludeHypervisor, kExcludeHost, kExcludeGuest, kFrequency})
    set_flag(bare, flag, asked.is(flag));
  set_flag(bare, OpenFlag::kDisabled);
  set_precise_ip(bare, asked.precise_ip());
  return static_cast<bool>(open_event(bare, thread, cpu));
}

}  // namespace

// Only Intel's driver turns a count of every branch into a trace; any other just samples, with no
// target. AMD's sends precise events to IBS, which has no branch stacks but says so only since
// Linux 6.8.
void avoid_false_hardware(Event& event) {
  const Attr& attr = event.attr;
  const bool is_precise_with_branches =
      attr.precise_ip() && attr.samples(perfdata::field::kBranchStack);
  const auto refuse = [&](std::string_view cause) {
    throw NoHardware(fmt::format("cannot open the event {}: {}", event.name, cause));
  };
  if (attr.is_branch_trace() && !is_intel())
    refuse("only Intel's CPUs trace branches so. Use --branch-source software");
  if (!is_precise_with_branches || !Pmu::find("ibs_op")) return;
  if (!std::exchange(event.most_precise, false))
    refuse("AMD's precise sampling has no branch stacks. Leave out the p");
  set_precise_ip(event.attr, 0);
}

FileDescriptor open_event(const Attr& attr, pid_t thread, int cpu, Placement placement) {
  perfdata::ByteWriter bytes;
  perfdata::append_attr(bytes, attr, perfdata::attr_size_for(attr));
  return FileDescriptor(static_cast<int>(
      syscall(SYS_perf_event_open, bytes.bytes().data(), thread, cpu, placement.leader,
              PERF_FLAG_FD_CLOEXEC | (placement.is_cgroup ? PERF_FLAG_PID_CGROUP : 0))));
}

FileDescriptor negotiate_event(Event& event, pid_t thread, int cpu, bool verbose,
                               Placement placement) {
  Attr& attr = event.attr;
  while (true) {
    FileDescriptor fd = open_event(attr, thread, cpu, placement);
    const int code = fd ? 0 : errno;
    if (verbose) {
      fmt::print(stderr, "{}perf_event_open: pid {} cpu {}: {}\n", attr_text(attr), thread, cpu,
                 std::strerror(code));
    }
    if (fd || code == ESRCH) return fd;

    if (is_denial(code) && !event.levels_given) {
      restrict_to_user(event);
    } else if (is_denial(code) && asks_for_kernel_frames_in_vain(attr)) {
      set_flag(attr, AttrFlag::kExcludeCallchainKernel);
    } else if (event.most_precise && attr.precise_ip()) {
      set_precise_ip(attr, attr.precise_ip() - 1);
    } else if (code == EINVAL && attr.samples(perfdata::field::kRead) &&
               attr.is(AttrFlag::kInherit) && !event.is_member) {
      set_flag(attr, AttrFlag::kInherit, false);  // the two go together since Linux 6.12
    } else if (code == EINVAL && drop_newest_feature(attr)) {
      if (event.most_precise) set_precise_ip(attr, 3);
    } else if ((code == EINVAL || code == EOPNOTSUPP) && !attr.is(AttrFlag::kExcludeGuest) &&
               !attr.is(AttrFlag::kExcludeHost)) {
      set_flag(attr, AttrFlag::kExcludeGuest);  // some PMUs cannot count in guests
      if (event.most_precise) set_precise_ip(attr, 3);
    } else if (code == EINVAL && has_hardware_for(attr, thread, cpu)) {
      fail(
          "cannot open the event {}: the kernel has it, but not with these options; try without "
          "-k, -d or --call-graph",
          event.name);
    } else {
      explain_refusal(event, placement.is_cgroup ? -1 : thread, code);
    }
  }
}

void explain_refusal(const Event& event, pid_t thread, int code) {
  const auto message = [&](std::string_view cause) {
    return fmt::format("cannot open the event {}: {}", event.name, cause);
  };
  if (is_denial(code)) throw Error(message(explain_denial(event, thread)));
  if (is_lack(code)) throw NoHardware(message(explain_lack(event)));
  if (code == EINVAL && event.attr.is(AttrFlag::kFrequency) &&
      event.attr.sample_period > highest_frequency())
    throw Error(message("its frequency is above kernel.perf_event_max_sample_rate"));
  switch (code) {
    case EINVAL:
      throw NoHardware(message("its PMU cannot sample it with these options (Invalid argument)"));
    case EMFILE:
      throw Error(message("too many open files; raise `ulimit -n`, or name fewer threads or CPUs"));
    case EOVERFLOW:
      throw Error(message("the call chain's depth is above kernel.perf_event_max_stack"));
    case ENOSYS:
      throw Error(message("this kernel or sandbox has no perf_event_open (CONFIG_PERF_EVENTS)"));
    case EBUSY:
      throw Error(message("another program has the PMU to itself"));
    default:
      throw Error(message(std::strerror(code)));
  }
}

}  // namespace bt::record
