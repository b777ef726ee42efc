#include <algorithm>
#include <optional>

#include "base/error.h"
#include "base/text.h"
#include "record/session/events/event.h"
#include "record/session/events/pmu.h"

namespace bt::record {
namespace {

using perfdata::Attr;
using perfdata::AttrFlag;
using perfdata::EventType;

constexpr int kPmuTypeShift = 32;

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
  const size_t other = letters.find_first_not_of("ukhpPGHID");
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

std::vector<Event> parse_event(const Spelling& parts) {
  std::vector<Event> events;
  const auto add = [&](std::string name, const Attr& attr, const Pmu* pmu, std::string_view word) {
    Event& event = events.emplace_back(Event{std::move(name), attr});
    if (pmu) event.cpus = pmu->cpus();
    apply_terms(word, pmu, event);
    apply_terms(parts.terms, pmu, event);
    apply_modifiers(parts.modifiers, event);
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
  if (events.empty()) {
    throw Unsupported(
        "no generic event, raw code, PMU or sysfs event has this name; groups, tracepoints and "
        "names from vendors' event lists are not supported");
  }
  return events;
}

// Commas inside /TERMS/ separate terms, not events.
std::vector<std::string_view> split_events(std::string_view list) {
  std::vector<std::string_view> events;
  bool inside = false;
  size_t start = 0;
  for (size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && list[at] == '/') inside = !inside;
    if (at < list.size() && (inside || list[at] != ',')) continue;
    events.push_back(trim(list.substr(start, at - start)));
    start = at + 1;
  }
  return events;
}

}  // namespace

std::vector<Event> parse_events(std::span<const std::string> lists) {
  if (lists.empty()) return parse_event(take_apart("cycles:P"));
  std::vector<Event> events;
  for (const std::string& list : lists) {
    for (const std::string_view text : split_events(list)) {
      try {
        for (Event& event : parse_event(take_apart(text))) events.push_back(std::move(event));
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
