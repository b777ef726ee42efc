#pragma once

#include "profile/collect/collect.h"

// Samples as bytes, which only the same build of Backtrail reads again.
namespace bt::profile {

// All that the samples of a recording depend on, of the options.
std::string question_of(const CollectOptions& options);
std::string question_of(const SampleFilter& filter);

std::string store_samples(Samples& samples);
// `objects` are those of another reading of the same recording.
Samples restore_samples(Bytes stored, const process::ObjectTable& objects);

}  // namespace bt::profile
