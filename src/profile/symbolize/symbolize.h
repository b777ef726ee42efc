#pragma once

#include "base/progress.h"
#include "profile/profile.h"

namespace bt::profile {

// The same samples with places, frames and functions, in place of any that they had. Locations and
// edges keep their numbers.
Profile symbolized(Profile profile, const Naming& naming, Progress& progress);

// Its parts follow.

// Makes one function of all that are the same, and labels them. `numbers` says where each went.
std::vector<Function> identify_functions(std::span<const Function> found,
                                         std::vector<std::string>& texts,
                                         std::vector<u32>& numbers);
// By TextId: what a file is called, for each of `paths`.
std::vector<TextId> label_files(const std::vector<bool>& paths, std::vector<std::string>& texts);
names::Function in_words(const Function& function, std::span<const std::string> texts);

// The arrays of a profile that settling adds to. The last location is the mark of skid.
struct NamedCode {
  std::vector<Location> locations;
  std::vector<Place> places;
  std::vector<Frame> frames;
};
// Replaces the profile's stacks by the ones that all views show.
void settle_stacks(Profile& profile, NamedCode& code);

}  // namespace bt::profile
