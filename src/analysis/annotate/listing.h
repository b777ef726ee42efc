#pragma once

#include <optional>
#include <string>

#include "base/types.h"
#include "binary/source/finder.h"
#include "profile/profile.h"

// The model behind `list`: lines of source, and which of them have code.
namespace bt::analysis {

// FUNC[@FILE][:N[-M|+K]] or FILE[:N[-M|+K]], or any label of a report.
struct ListingSpec {
  std::string name;  // of a function or a file: only the debug information can tell

  u32 first = 0;  // a function's lines count from 0, a file's from 1
  u32 last = UINT32_MAX;

  // Throws Error.
  static ListingSpec parse(std::string_view text);
  bool looks_like_file() const;
};

struct ListedLine {
  u32 number = 0;
  bool has_code = false;
  // In the listing of a file: the function that the line's code is in, and how far down.
  std::string owner;
  u32 offset = 0;
  profile::Weight cost;
};

struct Listing {
  std::string function;  // empty for the listing of a file
  const source::File* file = nullptr;
  u32 first_line = 0;  // of the function
  std::vector<ListedLine> lines;
};

// One for each function of that name, and none if the object has no such function or file.
// Throws Error if a file's name is ambiguous, or the range holds no line.
std::vector<Listing> find_listings(const symbols::Object& object, const ListingSpec& spec,
                                   source::Finder& finder);

// Why find_listings() found nothing in any of the objects, with near matches.
std::string why_not_listed(std::span<const symbols::Object* const> objects,
                           const ListingSpec& spec);

// Gives each line the samples of its own code and of what was inlined there. The profile is
// symbolized with lines and inlines.
void add_costs(const profile::Profile& profile, u32 event, const symbols::Object& object,
               Listing& listing);

}  // namespace bt::analysis
