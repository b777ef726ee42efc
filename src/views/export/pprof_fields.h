#pragma once

#include <protozero/pbf_writer.hpp>

// The numbers of the fields in pprof's profile.proto.
namespace bt::exports::pprof {

using protozero::pbf_writer;
using Tag = protozero::pbf_tag_type;

namespace of_profile {
constexpr Tag kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5, kString = 6,
              kTime = 9, kDuration = 10, kPeriodType = 11, kPeriod = 12, kDefaultSampleType = 14;
}
namespace of_value_type {
constexpr Tag kType = 1, kUnit = 2;
}
namespace of_sample {
constexpr Tag kLocations = 1, kValues = 2, kLabel = 3;
}
namespace of_label {
constexpr Tag kKey = 1, kText = 2;
}
namespace of_mapping {
constexpr Tag kId = 1, kStart = 2, kLimit = 3, kOffset = 4, kFile = 5, kBuildId = 6,
              kHasFunctions = 7, kHasFiles = 8, kHasLines = 9, kHasInlines = 10;
}
namespace of_location {
constexpr Tag kId = 1, kMapping = 2, kAddress = 3, kLine = 4;
}
namespace of_line {
constexpr Tag kFunction = 1, kLine = 2;
}
namespace of_function {
constexpr Tag kId = 1, kName = 2, kFile = 4, kFirstLine = 5;
}

}  // namespace bt::exports::pprof
