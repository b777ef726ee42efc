#include "binary/source/search.h"

#include <algorithm>

#include "base/path.h"

namespace bt::source {
namespace {

constexpr size_t kMostTails = 32;

}  // namespace

std::vector<Search::Candidate> Search::candidates(std::string_view path,
                                                  std::string_view binary_directory) const {
  std::vector<Candidate> found;
  const auto add = [&](std::string place, bool named_by_user) {
    if (std::ranges::find(found, place, &Candidate::path) == found.end())
      found.push_back({std::move(place), named_by_user});
  };
  const std::string normal = normal_path(path);
  // As recorded first: `..` after a symbolic link leads elsewhere than in the normal path.
  for (const std::string_view spelling : {path, std::string_view(normal)}) {
    if (!symfs.empty()) add(joined_path(symfs, spelling), false);
    add(std::string(spelling), false);
  }
  if (!path.starts_with('/') && !binary_directory.empty())
    add(joined_path(binary_directory, normal), false);

  // A tree can have been built under any folder, so each tail of the path is tried, longest first.
  for (size_t parts = std::min<size_t>(std::ranges::count(normal, '/') + 1, kMostTails); parts > 0;
       --parts)
    for (const std::string& directory : directories)
      if (const std::string_view tail = last_parts(normal, parts); !is_under(tail, ".."))
        add(joined_path(directory, tail), true);

  for (const Prefix& prefix : prefixes)
    if (const std::string from = normal_path(prefix.from); is_under(normal, from))
      add(joined_path(prefix.to, normal.substr(from.size())), true);
  return found;
}

}  // namespace bt::source
