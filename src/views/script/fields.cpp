#include "views/script/fields.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace bt::script {
namespace {

using namespace field;
namespace sampled = perfdata::field;

struct FieldInfo {
  std::string_view name;
  Fields bit;
  u64 needs = 0;                // any of these bits of sample_type
  std::string_view needs_name;  // as perf's message spells them
};

constexpr FieldInfo kFields[] = {
    {"comm", kComm},
    {"addr", kAddr, sampled::kAddr, "ADDR"},
    {"data_src", kDataSource, sampled::kDataSrc, "DATA_SRC"},
    {"weight", kWeight, sampled::kWeight | sampled::kWeightStruct, "WEIGHT"},
    {"ip", kIp, sampled::kIp, "IP"},
    {"pid", kPid, sampled::kTid, "TID"},
    {"tid", kTid, sampled::kTid, "TID"},
    {"time", kTime, sampled::kTime, "TIME"},
    {"cpu", kCpu, sampled::kCpu, "CPU"},
    {"event", kEvent},
    {"period", kPeriod},
    {"sym", kSymbol},
    {"symoff", kSymbolOffset},
    {"dso", kDso},
    {"dsoff", kDsoOffset},
    {"srcline", kSourceLine},
    {"flags", kFlags},
    {"misc", kMisc},
    {"trace", kTrace},
    {"iregs", kInterruptRegisters, sampled::kRegsIntr, "IREGS"},
    {"uregs", kUserRegisters, sampled::kRegsUser, "UREGS"},
    {"brstack", kBranchStack},
    {"brstacksym", kBranchStackSymbols},
    {"brstackoff", kBranchStackOffsets},
    {"phys_addr", kPhysicalAddress, sampled::kPhysAddr, "PHYS_ADDR"},
    {"data_page_size", kDataPageSize, sampled::kDataPageSize, "DATA_PAGE_SIZE"},
    {"code_page_size", kCodePageSize, sampled::kCodePageSize, "CODE_PAGE_SIZE"},
    {"ins_lat", kInstructionLatency, sampled::kWeightStruct, "WEIGHT_STRUCT"},
    {"retire_lat", kRetireLatency, sampled::kWeightStruct, "WEIGHT_STRUCT"},
};

const FieldInfo* field_named(std::string_view name) {
  const auto* found = std::ranges::find(kFields, name, &FieldInfo::name);
  return found == std::end(kFields) ? nullptr : found;
}

bool has_sign(std::string_view word) { return word.starts_with('+') || word.starts_with('-'); }

// It only carries the records that are not samples.
bool is_dummy(const perfdata::Attr& attr) {
  return attr.type == perfdata::EventType::kSoftware && attr.config == 9;
}

// The fields that the event cannot give. Asking for one is an error, in the words of perf, which
// perf2bolt looks for.
Fields missing_from(const perfdata::Event& event, Fields asked_for, Fields excused) {
  Fields missing = 0;
  for (const FieldInfo& info : kFields) {
    if (!info.needs || event.attr.samples(info.needs) || (info.bit & asked_for & excused)) continue;
    if (info.bit & asked_for)
      fail("Samples for '{}' event do not have {} attribute set. Cannot print '{}' field.",
           event.name, info.needs_name, info.name);
    missing |= info.bit;
  }
  return missing;
}

void check_dependencies(Fields fields, Fields asked_for) {
  if ((asked_for & kSymbolOffset) && !(fields & kSymbol))
    fail("the field symoff needs the field sym");
  if ((asked_for & kSourceLine) && !(fields & kIp)) fail("the field srcline needs the field ip");
}

}  // namespace

std::string field_names() {
  std::string names;
  for (const FieldInfo& info : kFields) append_item(names, info.name);
  return names;
}

bool FieldChoice::is_field_list(std::string_view word) {
  const auto names = split(word.substr(word.find(':') + 1), ",");
  return !word.starts_with('-') && !names.empty() &&
         (names.size() > 1 || field_named(names[0].substr(has_sign(names[0]))));
}

void FieldChoice::apply(std::string_view list) {
  std::span<Choice> chosen = choices_;
  if (const size_t colon = list.find(':'); colon != std::string_view::npos) {
    constexpr std::string_view kNames[] = {"hw", "sw", "trace", "cache", "raw", "break"};
    const auto* kind = std::ranges::find(kNames, list.substr(0, colon));
    if (kind == std::end(kNames))
      throw Unsupported(fmt::format("the kind of event '{}' is not supported; use {}",
                                    list.substr(0, colon), "hw, sw, trace, cache, raw or break"));
    chosen = chosen.subspan(kind - std::begin(kNames), 1);
    list.remove_prefix(colon + 1);
  } else if (trim(list).empty()) {
    fail("no field is given");
  }
  const std::vector<std::string_view> words = split(list, ",");
  const bool changes = std::ranges::any_of(words, has_sign);
  if (changes && !std::ranges::all_of(words, has_sign))
    fail("either all fields of a list have + or -, or none");
  if (!changes) std::ranges::fill(chosen, Choice{true});
  for (const std::string_view word : words) {
    const FieldInfo* info = field_named(word.substr(changes));
    if (!info)
      throw Unsupported(fmt::format("the field '{}' is not supported; use {}", word.substr(changes),
                                    field_names()));
    for (Choice& choice : chosen) {
      (word[0] == '-' ? choice.removed : choice.added) |= info->bit;
      (word[0] == '-' ? choice.added : choice.removed) &= ~info->bit;
    }
  }
}

FieldChoice::Kind FieldChoice::kind_of(const perfdata::Header& header,
                                       const perfdata::Event& event) {
  const auto type = static_cast<u32>(event.attr.type);
  if (type < kOther) return static_cast<Kind>(type);
  for (const auto& [number, name] : perfdata::read_pmu_names(header))
    if (number == type && (name.starts_with("cpu") || name.starts_with("armv"))) return kRaw;
  return kOther;
}

Fields FieldChoice::defaults_of(Kind kind) {
  constexpr Fields kCommon = kComm | kTid | kCpu | kTime | kEvent;
  constexpr Fields kSample = kCommon | kPeriod | kIp | kSymbol | kSymbolOffset | kDso;
  if (kind == kTracepoint) return kCommon | kTrace;
  if (kind != kRaw) return kSample;
  return kSample | kAddr | kDataSource | kWeight | kInstructionLatency | kRetireLatency |
         kPhysicalAddress | kDataPageSize | kCodePageSize;
}

std::vector<Fields> FieldChoice::for_events(const perfdata::Header& header,
                                            bool shows_call_chains) const {
  // The samples that are made from a trace have more than the traced event itself.
  const bool has_trace = header.features.contains(perfdata::Feature::kAuxtrace) ||
                         std::ranges::any_of(header.events, [](const perfdata::Event& event) {
                           return event.attr.is_branch_trace();
                         });
  const Fields excused = has_trace ? kAddr | kCpu | kDataSource | kInterruptRegisters : 0;
  // As in perf, the events of one kind share their columns.
  std::array<Fields, kKinds> missing{};
  std::vector<Kind> kinds;
  for (const perfdata::Event& event : header.events) {
    const Kind kind = kinds.emplace_back(kind_of(header, event));
    if (!is_dummy(event.attr)) missing[kind] |= missing_from(event, choices_[kind].added, excused);
  }
  std::vector<Fields> all;
  for (const perfdata::Event& event : header.events) {
    const Kind kind = kinds[event.index];
    const Choice& choice = choices_[kind];
    Fields fields = choice.replaces_defaults ? 0 : defaults_of(kind);
    if (fields && kind == kTracepoint && shows_call_chains && event.attr.has_call_chain())
      fields |= kIp | kSymbol | kSymbolOffset | kDso;
    fields = (fields | choice.added) & ~missing[kind];
    if (!choice.replaces_defaults && event.attr.is_branch_trace() &&
        event.attr.samples(sampled::kAddr))
      fields |= kAddr;
    fields &= ~choice.removed;
    check_dependencies(fields, choice.added);
    all.push_back(fields & kDsoOffset ? fields | kDso : fields);
  }
  return all;
}

}  // namespace bt::script
