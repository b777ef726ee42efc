#pragma once

#include <string>
#include <vector>

#include "perfdata/attr.h"

// The bits of perf_event_attr, under the names of include/uapi/linux/perf_event.h.
namespace bt::perfdata {

// These join the names of the bits that are set with "|".
std::string sample_field_names(u64 sample_type);
std::string read_format_names(u64 read_format);
std::string branch_filter_names(u64 branch_sample_type);

// The members of the bit field that are not 0, with their values.
std::vector<std::pair<std::string_view, unsigned>> flags_set(const Attr& attr);

// Those after type, size and config that are not 0, under perf's names and in its order.
std::vector<std::pair<std::string_view, std::string>> fields_set(const Attr& attr);

}  // namespace bt::perfdata
