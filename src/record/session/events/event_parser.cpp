#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "record/session/events/event.h"
#include "record/session/events/pmu.h"
#include "record/session/events/tracepoints.h"

namespace bt::record {
namespace {

using perfdata::Attr;
using perfdata::AttrFlag;
using perfdata::EventType;

constexpr int kPmuTypeShift = 32;
constexpr std::string_view kModifiers = "ukhpPGHIDS";

Attr make_attr(EventType type, u64 config) {
  Attr attr;
  attr.type = type;
  attr.config = config;
  return attr;
}

// The generic event that a recording's reader would call `name`.
std::optional<Attr> generic_event(std::string_view name) {
  constexpr std::pair<std::string_view, std::string_view> kSynonyms[] = {
      {"cpu-cycles", "cycles"},
      {"branch-instructions", "branches"},
      {"idle-cycles-frontend", "stalled-cycles-frontend"},
      {"idle-cycles-backend", "stalled-cycles-backend"},
      {"faults", "page-faults"},
      {"cs", "context-switches"},
      {"migrations", "cpu-migrations"}};
  for (const auto& [synonym, usual] : kSynonyms)
    if (name == synonym) name = usual;

  std::vector<Attr> known;
  for (u64 config = 0; config <= PERF_COUNT_HW_REF_CPU_CYCLES; ++config)
    known.push_back(make_attr(EventType::kHardware, config));
  for (u64 config = 0; config <= PERF_COUNT_SW_DUMMY; ++config)
    known.push_back(make_attr(EventType::kSoftware, config));
  for (u64 cache = 0; cache <= PERF_COUNT_HW_CACHE_NODE; ++cache)
    for (u64 operation = 0; operation <= PERF_COUNT_HW_CACHE_OP_PREFETCH; ++operation)
      for (const u64 misses : {0, 1})
        known.push_back(make_attr(EventType::kCache, cache | operation << 8 | misses << 16));
  const auto found = std::ranges::find(known, name, &Attr::default_name);
  return found == known.end() ? std::nullopt : std::optional(*found);
}

std::optional<u64> raw_code(std::string_view name) {
  return name.starts_with('r') ? parse_unsigned(name.substr(1), 16) : std::nullopt;
}

void bind_to_pmu(Attr& attr, const Pmu& pmu) {
  if (attr.type == EventType::kRaw)
    attr.type = static_cast<EventType>(pmu.type());
  else
    attr.config |= u64{pmu.type()} << kPmuTypeShift;
}

u64 term_value(std::string_view term, std::string_view text) {
  const auto value = parse_unsigned(text, text.starts_with("0x") ? 16 : 10);
  if (!value) fail("the term '{}' needs a number, not '{}'", term, text);
  return *value;
}

// A word without a value may name one of the PMU's events.
bool apply_event_name(std::string_view word, const Pmu& pmu, Event& event) {
  if (const auto generic = generic_event(word);
      generic && generic->type != EventType::kSoftware && pmu.is_core()) {
    event.attr.type = generic->type;
    event.attr.config = generic->config;
    if (Pmu::cores().size() > 1) bind_to_pmu(event.attr, pmu);
    return true;
  }
  if (const auto terms = pmu.alias(word)) {
    for (const std::string_view term : split(*terms, ",")) {
      const size_t equals = term.find('=');
      const std::string_view text = equals == term.npos ? "1" : term.substr(equals + 1);
      // A question mark leaves the value to the user.
      if (text != "?") pmu.set_term(term.substr(0, equals), term_value(term, text), event.attr);
    }
    return true;
  }
  const auto code = raw_code(word);
  if (code) event.attr.config = *code;
  return code.has_value();
}

void apply_terms(std::string_view terms, const Pmu* pmu, Event& event) {
  for (const std::string_view term : split(terms, ",")) {
    const size_t equals = term.find('=');
    const std::string_view key = term.substr(0, equals);
    const std::string_view text = equals == term.npos ? "1" : term.substr(equals + 1);
    if (key == "name") {
      event.name = text;
    } else if (key == "period" || key == "freq") {
      event.attr.sample_period = term_value(key, text);
      if (!event.attr.sample_period) fail("the term '{}' cannot be 0", key);
      set_flag(event.attr, AttrFlag::kFrequency, key == "freq");
      event.has_own_rate = true;
    } else if (pmu && equals == term.npos && apply_event_name(key, *pmu, event)) {
      continue;
    } else if (!pmu || !pmu->set_term(key, term_value(key, text), event.attr)) {
      std::string known = "name, period, freq";
      if (pmu)
        for (const std::string& format : pmu->list("format")) known += ", " + format;
      throw Unsupported(fmt::format("the term '{}' is not among {}", key, known));
    }
  }
}

void apply_modifiers(std::string_view letters, Event& event) {
  const size_t other = letters.find_first_not_of(kModifiers);
  if (other != letters.npos)
    throw Unsupported(fmt::format("the modifier '{}' is not supported", letters[other]));
  const auto has = [&](char letter) { return letters.find(letter) != letters.npos; };
  event.levels_given = has('u') || has('k') || has('h');
  if (event.levels_given) {
    set_flag(event.attr, AttrFlag::kExcludeUser, !has('u'));
    set_flag(event.attr, AttrFlag::kExcludeKernel, !has('k'));
    set_flag(event.attr, AttrFlag::kExcludeHypervisor, !has('h'));
  }
  if (has('G') || has('H')) {
    set_flag(event.attr, AttrFlag::kExcludeGuest, !has('G'));
    set_flag(event.attr, AttrFlag::kExcludeHost, !has('H'));
  }
  set_flag(event.attr, OpenFlag::kExcludeIdle, has('I'));
  set_flag(event.attr, OpenFlag::kPinned, has('D'));
  event.reads_counts = has('S');
  const auto precision = std::ranges::count(letters, 'p');
  if (precision > 3) fail("the modifier p can be given at most three times");
  event.most_precise = has('P');
  set_precise_ip(event.attr, event.most_precise ? 3 : precision);
}

// HEAD, HEAD:MODIFIERS or HEAD/TERMS/MODIFIERS
struct Spelling {
  std::string_view whole, head, terms, modifiers;
  bool has_terms = false;
};

Spelling take_apart(std::string_view text) {
  const size_t end = text.find_first_of(":/");
  Spelling parts{text, text.substr(0, end)};
  if (end == text.npos) return parts;
  parts.modifiers = text.substr(end + 1);
  parts.has_terms = text[end] == '/';
  if (parts.has_terms) {
    const size_t close = parts.modifiers.find('/');
    if (close == text.npos) fail("the closing / is missing");
    parts.terms = parts.modifiers.substr(0, close);
    parts.modifiers.remove_prefix(close + 1);
    if (parts.modifiers.starts_with(':')) parts.modifiers.remove_prefix(1);
  }
  return parts;
}

// SYSTEM:NAME, and then terms and modifiers as for any event.
std::vector<Event> parse_tracepoints(const Spelling& outer, std::string_view of_group) {
  const Spelling parts = take_apart(outer.modifiers);
  std::vector<Event> events;
  for (const auto& [name, id] : find_tracepoints(outer.head, parts.head)) {
    Event& event =
        events.emplace_back(Event{name + std::string(outer.modifiers.substr(parts.head.size())),
                                  make_attr(EventType::kTracepoint, id)});
    apply_terms(parts.terms, nullptr, event);
    apply_modifiers(std::string(parts.modifiers).append(of_group), event);
    event.levels_given = true;  // limited to user code, most would never fire
  }
  if (events.empty()) fail("the kernel has no such tracepoint");
  return events;
}

std::vector<Event> parse_event(const Spelling& parts, std::string_view of_group = {}) {
  std::vector<Event> events;
  const auto add = [&](std::string name, const Attr& attr, const Pmu* pmu, std::string_view word) {
    Event& event = events.emplace_back(Event{std::move(name), attr});
    if (pmu) event.cpus = pmu->cpus();
    apply_terms(word, pmu, event);
    apply_terms(parts.terms, pmu, event);
    apply_modifiers(std::string(parts.modifiers).append(of_group), event);
  };
  const auto name_within = [&](const Pmu& pmu) {
    return fmt::format("{}/{}{}{}/{}", pmu.name(), parts.head, parts.terms.empty() ? "" : ",",
                       parts.terms, parts.modifiers);
  };
  const auto attr_of = [](const Pmu& pmu) { return make_attr(EventType{pmu.type()}, 0); };

  std::optional<Attr> attr = generic_event(parts.head);
  if (const auto code = raw_code(parts.head)) attr = make_attr(EventType::kRaw, *code);
  if (const auto pmu = parts.has_terms ? Pmu::find(parts.head) : std::nullopt) {
    add(std::string(parts.whole), attr_of(*pmu), &*pmu, "");
  } else if (attr && (attr->type == EventType::kSoftware || Pmu::cores().size() < 2)) {
    add(std::string(parts.whole), *attr, nullptr, "");
  } else if (attr) {
    for (const Pmu& core : Pmu::cores()) {
      Attr bound = *attr;
      bind_to_pmu(bound, core);
      add(name_within(core), bound, &core, "");
    }
  } else {
    for (const Pmu& owner : Pmu::all())
      if (owner.alias(parts.head)) add(name_within(owner), attr_of(owner), &owner, parts.head);
  }
  if (events.empty() && !parts.has_terms &&
      parts.modifiers.find_first_not_of(kModifiers) != std::string_view::npos)
    return parse_tracepoints(parts, of_group);
  if (events.empty()) {
    throw Unsupported(
        "no generic event, raw code, PMU or sysfs event has this name; "
        "names from vendors' event lists are not supported");
  }
  return events;
}

// Commas inside /TERMS/ and {GROUP} do not count.
std::vector<std::string_view> split_events(std::string_view list) {
  std::vector<std::string_view> events;
  bool in_terms = false;
  bool in_group = false;
  size_t start = 0;
  for (size_t at = 0; at <= list.size(); ++at) {
    const char letter = at < list.size() ? list[at] : ',';
    if (letter == '/') in_terms = !in_terms;
    if (letter == '{' || letter == '}') in_group = letter == '{';
    if (at < list.size() && (in_terms || in_group || letter != ',')) continue;
    events.push_back(trim(list.substr(start, at - start)));
    start = at + 1;
  }
  return events;
}

// NAME{EVENTS}:MODIFIERS. A group cannot span PMUs, so a hybrid CPU gets one for each kind of core.
std::vector<Event> parse_group(std::string_view text, size_t& position) {
  const size_t open = text.find('{');
  const size_t close = text.rfind('}');
  if (close == text.npos || close < open) fail("the closing }} is missing");
  std::string_view modifiers = text.substr(close + 1);
  if (modifiers.starts_with(':')) modifiers.remove_prefix(1);
  std::vector<Event> members;
  std::vector<std::vector<int>> kinds_of_core;
  for (const std::string_view member : split_events(text.substr(open + 1, close - open - 1))) {
    for (Event& event : parse_event(take_apart(member), modifiers)) {
      if (!event.cpus.empty() && !std::ranges::count(kinds_of_core, event.cpus))
        kinds_of_core.push_back(event.cpus);
      event.position = position;
      members.push_back(std::move(event));
    }
    ++position;
  }
  if (kinds_of_core.empty()) kinds_of_core.emplace_back();
  std::vector<Event> events;
  for (const std::vector<int>& cpus : kinds_of_core) {
    const size_t leader = events.size();
    for (const Event& member : members) {
      if (!member.cpus.empty() && member.cpus != cpus) continue;
      Event& event = events.emplace_back(member);
      event.cpus = cpus;
      event.group_name = text.substr(0, open);
      event.is_member = events.size() > leader + 1;
      if (event.is_member) set_flag(event.attr, OpenFlag::kPinned, false);
    }
  }
  return events;
}

std::vector<Event> parse_event_or_group(std::string_view text, size_t& position) {
  if (text.find('{') != text.npos) return parse_group(text, position);
  std::vector<Event> events = parse_event(take_apart(text));
  for (Event& event : events) event.position = position;
  ++position;
  return events;
}

}  // namespace

std::vector<Event> parse_events(std::span<const std::string> lists) {
  if (lists.empty()) return parse_event(take_apart("cycles:P"));
  std::vector<Event> events;
  size_t position = 0;
  for (size_t list = 0; list < lists.size(); ++list) {
    for (const std::string_view text : split_events(lists[list])) {
      try {
        for (Event& event : parse_event_or_group(text, position))
          events.emplace_back(std::move(event)).list = list;
      } catch (const Unsupported& error) {
        throw Unsupported(fmt::format("event '{}': {}", text, error.what()));
      } catch (const Error& error) {
        fail("event '{}': {}", text, error.what());
      }
    }
  }
  return events;
}

}  // namespace bt::record
