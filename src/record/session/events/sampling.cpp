#include "record/session/events/sampling.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <ctime>

#include "base/error.h"
#include "base/text.h"
#include "record/session/target/procfs.h"
#include "replay/unwind/stack_end.h"

namespace bt::record {
namespace {

using perfdata::AttrFlag;
namespace field = perfdata::field;
namespace filter = perfdata::branch_filter;

constexpr u64 kDefaultFrequency = 4000;
constexpr u64 kLargestStackCopy = 65528;

// What an unwinder may need, by the numbers of the kernel's asm/perf_regs.h.
#if defined(__x86_64__)
constexpr u64 kUserRegisters = 0xff0fff;  // all but DS, ES, FS and GS
#elif defined(__aarch64__)
constexpr u64 kUserRegisters = (u64{1} << 33) - 1;
#else
constexpr u64 kUserRegisters = 0;
#endif

// In the order of their bits.
constexpr std::string_view kFilterNames[] = {
    "u",        "k",         "hv",        "any",      "any_call", "any_ret", "ind_call",
    "abort_tx", "in_tx",     "no_tx",     "cond",     "stack",    "ind_jmp", "call",
    "no_flags", "no_cycles", "save_type", "hw_index", "priv"};

std::string register_name(int number) {
#if defined(__x86_64__)
  constexpr const char* kNames[] = {"ax", "bx", "cx", "dx",    "si", "di",
                                    "bp", "sp", "ip", "flags", "cs", "ss"};
  return number < 16 ? kNames[number] : fmt::format("r{}", number - 8);
#else
  constexpr const char* kNames[] = {"lr", "sp", "pc"};
  return number < 30 ? fmt::format("x{}", number) : kNames[number - 30];
#endif
}

}  // namespace

void parse_call_graph(std::string_view text, SamplingOptions& options) {
  const std::vector<std::string_view> parts = split(text, ",");
  const std::string_view method = parts.empty() ? "" : parts[0];
  const auto number = [&](std::string_view what, u64 most) {
    const auto value = parse_unsigned(parts[1]);
    if (!value || *value == 0 || *value > most)
      fail("the {} must be from 1 to {}, not '{}'", what, most, parts[1]);
    return *value;
  };
  if (method == "fp" && parts.size() <= 2) {
    options.call_graph = CallGraph::kFramePointer;
    if (parts.size() == 2) options.most_frames = number("depth", 0xffff);
  } else if (method == "dwarf" && parts.size() <= 2) {
    if (!kUserRegisters) throw Unsupported("stacks are copied only on x86-64 and AArch64");
    options.call_graph = CallGraph::kDwarf;
    if (parts.size() == 2) options.stack_size = (number("size", kLargestStackCopy) + 7) / 8 * 8;
  } else if (method == "unwind" && parts.size() <= 2) {
    if (!kUserRegisters) throw Unsupported("stacks are unwound only on x86-64 and AArch64");
    options.call_graph = CallGraph::kUnwound;
    if (parts.size() == 2)
      options.unwound_size = (number("size", unwind::kLargestUnwoundCopy) + 7) / 8 * 8;
  } else if (method == "lbr" && parts.size() == 1) {
    options.call_graph = CallGraph::kLbr;
  } else {
    fail("'{}' is not unwind[,SIZE], fp, dwarf[,SIZE] or lbr", text);
  }
}

CallGraph default_call_graph() {
  return kUserRegisters ? CallGraph::kUnwound : CallGraph::kFramePointer;
}

u64 registers_for_unwinding() { return kUserRegisters; }

u64 parse_registers(std::string_view text) {
  if (!kUserRegisters) throw Unsupported("registers are known only on x86-64 and AArch64");
  u64 mask = 0;
  for (const std::string_view name : split(text, ",")) {
    u64 bit = 0;
    std::string known;
    for (u64 rest = kUserRegisters; rest; rest &= rest - 1) {
      const std::string own = register_name(std::countr_zero(rest));
      if (absl::EqualsIgnoreCase(own, std::string(name))) bit = rest & -rest;
      append_item(known, own, " ");
    }
    if (!bit) fail("'{}' is not a register; there are: {}", name, known);
    mask |= bit;
  }
  return mask ? mask : kUserRegisters;
}

u64 time_by(i32 clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * kNanosecondsPerSecond + now.tv_nsec;
}

i32 parse_clock(std::string_view text) {
  // Those that perf_event_open(2) takes, under perf's long and short names.
  constexpr std::pair<std::string_view, i32> kClocks[] = {{"monotonic", CLOCK_MONOTONIC},
                                                          {"mono", CLOCK_MONOTONIC},
                                                          {"monotonic_raw", CLOCK_MONOTONIC_RAW},
                                                          {"raw", CLOCK_MONOTONIC_RAW},
                                                          {"realtime", CLOCK_REALTIME},
                                                          {"real", CLOCK_REALTIME},
                                                          {"boottime", CLOCK_BOOTTIME},
                                                          {"boot", CLOCK_BOOTTIME},
                                                          {"tai", CLOCK_TAI}};
  std::string name(text);
  for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  if (name.starts_with("clock_")) name.erase(0, name.find('_') + 1);
  for (const auto& [known, id] : kClocks)
    if (name == known || name == std::to_string(id)) return id;
  fail("'{}' is not a clock; there are: mono raw real boot tai", text);
}

u64 parse_branch_filter(std::string_view text) {
  u64 bits = 0;
  for (const std::string_view name : split(text, ",")) {
    const auto* found = std::ranges::find(kFilterNames, name);
    if (found == std::end(kFilterNames)) {
      std::string known;
      for (const std::string_view each : kFilterNames) known.append(" ").append(each);
      fail("'{}' is not a branch filter; there are:{}", name, known);
    }
    bits |= u64{1} << (found - std::begin(kFilterNames));
  }
  return branch_kinds(bits) ? bits : bits | filter::kAny;
}

u64 branch_kinds(u64 bits) {
  return bits & (filter::kNoFlags - 1) & ~(filter::kUser | filter::kKernel | filter::kHypervisor);
}

u64 highest_frequency() { return kernel_setting("perf_event_max_sample_rate").value_or(100000); }

void apply_sampling(const SamplingOptions& options, perfdata::Attr& attr) {
  const bool is_tracepoint = attr.type == perfdata::EventType::kTracepoint;
  if (is_tracepoint && !attr.sample_period && !options.frequency && !options.period)
    attr.sample_period = 1;
  if (!attr.sample_period) {
    set_flag(attr, AttrFlag::kFrequency, !options.period);
    attr.sample_period = options.period.value_or(
        std::min(options.frequency.value_or(kDefaultFrequency), highest_frequency()));
  }
  set_flag(attr, AttrFlag::kSampleIdAll);
  set_flag(attr, AttrFlag::kUseClockId, options.clock.has_value());
  attr.clock_id = options.clock.value_or(0);
  attr.read_format = perfdata::read_format::kId | perfdata::read_format::kLost;
  attr.sample_type = field::kIp | field::kTid | field::kTime |
                     (options.identifier ? field::kIdentifier : field::kId);
  // With PERIOD, a software event would take a sample at every count.
  if (options.with_period.value_or(attr.is(AttrFlag::kFrequency) ||
                                   (is_tracepoint && attr.sample_period == 1)))
    attr.sample_type |= field::kPeriod;
  if (is_tracepoint) attr.sample_type |= field::kRaw;
  attr.sample_type |= options.more_fields;
  if (options.cpu) attr.sample_type |= field::kCpu;
  if (options.data_addresses) attr.sample_type |= field::kAddr | field::kDataSrc;

  attr.branch_sample_type = options.branch_filter;
  if (options.call_graph != CallGraph::kNone) attr.sample_type |= field::kCallchain;
  if (options.call_graph == CallGraph::kFramePointer) attr.sample_max_stack = options.most_frames;
#if defined(__aarch64__)
  // A leaf's caller is nowhere else.
  if (options.call_graph == CallGraph::kFramePointer) {
    attr.sample_type |= field::kRegsUser;
    attr.sample_regs_user = u64{1} << perfdata::kArmLinkRegister;
  }
#endif
  if (options.call_graph == CallGraph::kDwarf) {
    attr.sample_type |= field::kRegsUser | field::kStackUser;
    attr.sample_regs_user = kUserRegisters;
    attr.sample_stack_user = options.stack_size;
    set_flag(attr, AttrFlag::kExcludeCallchainUser);
  }
  if (options.call_graph == CallGraph::kLbr) {
    attr.branch_sample_type = filter::kUser | filter::kCallStack | filter::kNoFlags |
                              filter::kNoCycles | filter::kHwIndex;
  }
  if (attr.branch_sample_type) attr.sample_type |= field::kBranchStack;
  attr.sample_regs_user |= options.user_registers;
  if (attr.sample_regs_user) attr.sample_type |= field::kRegsUser;
  if (!attr.samples(field::kCallchain)) return;
  if (options.user_chains_only) set_flag(attr, AttrFlag::kExcludeCallchainKernel);
  if (options.kernel_chains_only) set_flag(attr, AttrFlag::kExcludeCallchainUser);
}

void apply_sampling(const SamplingOptions& options, Event& event) {
  apply_sampling(options, event.attr);
  if (!options.user_only && !options.kernel_only) return;
  set_flag(event.attr, AttrFlag::kExcludeKernel, options.user_only);
  set_flag(event.attr, AttrFlag::kExcludeUser, options.kernel_only);
  event.levels_given = true;
}

void apply_tracking(const SamplingOptions& options, perfdata::Attr& attr) {
  using enum OpenFlag;
  for (const OpenFlag flag : {kMmap, kComm, kTask, kMmap2, kCommExec, kKsymbol, kBpfEvent})
    set_flag(attr, flag);
  set_flag(attr, kContextSwitch, options.switch_events || options.off_cpu);
  set_flag(attr, kBuildId, options.build_ids_in_mappings);
  set_flag(attr, kMmapData, options.data_addresses || options.call_graph == CallGraph::kDwarf);
}

Event make_dummy_event(const perfdata::Attr& model) {
  Event event{"dummy:u"};
  event.levels_given = true;
  event.attr.type = perfdata::EventType::kSoftware;
  event.attr.config = PERF_COUNT_SW_DUMMY;
  event.attr.sample_period = 1;
  event.attr.sample_type =
      model.sample_type & (field::kIp | field::kTid | field::kTime | field::kAddr | field::kId |
                           field::kIdentifier | field::kCpu);
  event.attr.read_format = model.read_format;
  event.attr.clock_id = model.clock_id;
  using enum AttrFlag;
  set_flag(event.attr, kUseClockId, model.is(kUseClockId));
  for (const AttrFlag flag : {kExcludeKernel, kExcludeHypervisor, kSampleIdAll})
    set_flag(event.attr, flag);
  return event;
}

}  // namespace bt::record
