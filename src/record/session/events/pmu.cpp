#include "record/session/events/pmu.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

constexpr u64 kHighestCpu = 65535;

std::string sysfs() {
  const char* root = std::getenv("SYSFS_PATH");
  return root && *root ? root : "/sys";
}

std::string devices() { return sysfs() + "/bus/event_source/devices"; }

// The numbers of "0-3,8", in the order given.
std::vector<int> expand_ranges(std::string_view text, u64 highest) {
  std::vector<int> numbers;
  for (const std::string_view range : split(text, ",")) {
    const size_t dash = range.find('-');
    const auto first = parse_unsigned(range.substr(0, dash));
    const auto last = dash == range.npos ? first : parse_unsigned(range.substr(dash + 1));
    if (!first || !last || *first > *last || *last > highest)
      fail("'{}' is not a number or a range within 0-{}", range, highest);
    for (u64 number = *first; number <= *last; ++number) numbers.push_back(number);
  }
  return numbers;
}

u64& config_word(std::string_view name, perfdata::Attr& attr) {
  if (name == "config") return attr.config;
  if (name == "config1") return attr.config1;
  if (name == "config2") return attr.config2;
  if (name == "config3") return attr.config3;
  throw Unsupported(fmt::format("the attribute field '{}' is not known", name));
}

void append_capabilities(const Pmu& pmu, perfdata::ByteWriter& out) {
  const std::vector<std::string> names = pmu.list("caps");
  out.put<u32>(names.size());
  for (const std::string& name : names)
    out.counted_string(name).counted_string(pmu.read("caps/" + name).value_or(""));
}

}  // namespace

std::vector<int> parse_cpu_list(std::string_view text) {
  std::set<int> cpus;
  for (const std::string_view range : split(text, ","))
    for (const int cpu : expand_ranges(range, kHighestCpu)) cpus.insert(cpu);
  return {cpus.begin(), cpus.end()};
}

std::vector<int> online_cpus() {
  const std::string path = sysfs() + "/devices/system/cpu/online";
  const auto text = read_regular_file(path);
  if (!text) fail_errno(path);
  return parse_cpu_list(*text);
}

std::vector<Pmu> Pmu::all() {
  std::vector<Pmu> pmus;
  for (const std::string& name : list_folder(devices()))
    if (auto pmu = find(name)) pmus.push_back(std::move(*pmu));
  std::ranges::sort(pmus, {}, &Pmu::type);
  return pmus;
}

std::optional<Pmu> Pmu::find(std::string_view name) {
  Pmu pmu;
  pmu.name_ = name;
  const auto type = parse_unsigned(pmu.read("type").value_or(""));
  if (!type) return std::nullopt;
  pmu.type_ = *type;
  return pmu;
}

std::vector<Pmu> Pmu::cores() {
  std::vector<Pmu> pmus = all();
  std::erase_if(pmus, [](const Pmu& pmu) { return !pmu.is_core(); });
  return pmus;
}

bool Pmu::is_core() const { return name_ == "cpu" || read("cpus"); }

std::vector<int> Pmu::cpus() const {
  return parse_cpu_list(read("cpus").value_or(read("cpumask").value_or("")));
}

std::optional<std::string> Pmu::alias(std::string_view event) const {
  return read(fmt::format("events/{}", event));
}

bool Pmu::set_term(std::string_view term, u64 value, perfdata::Attr& attr) const {
  if (term.starts_with("config")) {
    config_word(term, attr) = value;
    return true;
  }
  const auto format = read(fmt::format("format/{}", term));  // such as "config:0-7,32-35"
  if (!format) return false;
  const size_t colon = format->find(':');
  u64& word = config_word(format->substr(0, colon), attr);
  const std::vector<int> bits = expand_ranges(format->substr(colon + 1), 63);
  u64 rest = value;
  for (const int bit : bits) {
    word = (word & ~(u64{1} << bit)) | (rest & 1) << bit;
    rest >>= 1;
  }
  if (rest) fail("{:#x} does not fit the {} of '{}'", value, counted(bits.size(), "bit"), term);
  return true;
}

std::optional<std::string> Pmu::read(std::string_view file) const {
  const auto text = read_regular_file(fmt::format("{}/{}/{}", devices(), name_, file));
  if (!text) return std::nullopt;
  return std::string(trim(*text));
}

std::vector<std::string> Pmu::list(std::string_view folder) const {
  return list_folder(fmt::format("{}/{}/{}", devices(), name_, folder));
}

perfdata::FeatureSections describe_pmus() {
  using perfdata::Feature;
  perfdata::FeatureSections features;
  const std::vector<Pmu> pmus = Pmu::all();
  if (pmus.empty()) return features;
  perfdata::ByteWriter& names = features[Feature::kPmuMappings].put<u32>(pmus.size());
  for (const Pmu& pmu : pmus) names.put<u32>(pmu.type()).counted_string(pmu.name());

  const std::vector<Pmu> cores = Pmu::cores();
  if (cores.size() == 1 && cores[0].name() == "cpu") {
    append_capabilities(cores[0], features[Feature::kCpuPmuCaps]);
  } else if (cores.size() > 1) {
    perfdata::ByteWriter& topology = features[Feature::kHybridTopology].put<u32>(cores.size());
    perfdata::ByteWriter& capabilities = features[Feature::kPmuCaps].put<u32>(cores.size());
    for (const Pmu& pmu : cores) {
      topology.counted_string(pmu.name()).counted_string(pmu.read("cpus").value_or(""));
      append_capabilities(pmu, capabilities);
      capabilities.counted_string(pmu.name());
    }
  }
  return features;
}

}  // namespace bt::record
