#pragma once

#include "formats/perfdata/header.h"

// The feature sections that say what events are called and which binaries ran.
namespace bt::perfdata {

std::string_view read_feature_string(ByteReader& in);
// One entry of the build id feature, which is also the build id record of a pipe.
BuildIdEntry read_build_id_entry(ByteReader& in);

// The recorded machine's event sources, with their type numbers; those before any damage.
std::vector<std::pair<u32, std::string_view>> read_pmu_names(const Header& header);

// Fills in the header's event names, groups and build ids. Returns the names of the features
// that were damaged; what came before the damage is kept.
std::vector<std::string> apply_features(Header& header);

}  // namespace bt::perfdata
