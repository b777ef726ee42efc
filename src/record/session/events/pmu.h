#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/perfdata/attr.h"
#include "formats/perfdata/writer.h"

namespace bt::record {

// "0-3,8", as sysfs and -C write it. Sorted, without repeats.
std::vector<int> parse_cpu_list(std::string_view text);
std::vector<int> online_cpus();

// A source of events, as sysfs describes it. As in perf, $SYSFS_PATH replaces /sys.
class Pmu {
 public:
  static std::vector<Pmu> all();
  static std::optional<Pmu> find(std::string_view name);
  // The PMUs of the processor's cores: none in most virtual machines, several on hybrid CPUs.
  static std::vector<Pmu> cores();

  const std::string& name() const { return name_; }
  u32 type() const { return type_; }
  bool is_core() const;
  // Empty if it serves all.
  std::vector<int> cpus() const;
  // The terms behind an event's name.
  std::optional<std::string> alias(std::string_view event) const;
  // Stores a value in the bits that the PMU's format gives the term. False if it has no such term.
  bool set_term(std::string_view term, u64 value, perfdata::Attr& attr) const;

  std::optional<std::string> read(std::string_view file) const;
  std::vector<std::string> list(std::string_view folder) const;

 private:
  std::string name_;
  u32 type_ = 0;
};

// The feature sections that name the PMUs and their capabilities.
perfdata::FeatureSections describe_pmus();

}  // namespace bt::record
