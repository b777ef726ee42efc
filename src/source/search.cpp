#include "source/search.h"

#include <algorithm>

namespace bt::source {
namespace {

constexpr size_t kMostTails = 32;

std::string joined(std::string_view folder, std::string_view rest) {
  std::string path(folder);
  while (rest.starts_with('/')) rest.remove_prefix(1);
  if (!path.empty() && !path.ends_with('/') && !rest.empty()) path += '/';
  return path.append(rest);
}

std::vector<std::string_view> components(std::string_view path) {
  std::vector<std::string_view> parts;
  for (std::string_view rest = path; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    if (part == ".." && !parts.empty() && parts.back() != "..")
      parts.pop_back();
    else if (!part.empty() && part != "." && (part != ".." || !path.starts_with('/')))
      parts.push_back(part);
  }
  return parts;
}

}  // namespace

std::string normal_path(std::string_view path) {
  std::string normal = path.starts_with('/') ? "/" : "";
  for (const std::string_view part : components(path))
    normal.append(normal.empty() || normal.ends_with('/') ? "" : "/").append(part);
  return normal;
}

bool is_under(std::string_view path, std::string_view folder) {
  if (folder.empty()) return !path.starts_with('/');
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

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
    if (!symfs.empty()) add(joined(symfs, spelling), false);
    add(std::string(spelling), false);
  }
  if (!path.starts_with('/') && !binary_directory.empty())
    add(joined(binary_directory, normal), false);

  // A tree can have been built under any folder, so each tail of the path is tried, longest first.
  const std::vector<std::string_view> parts = components(normal);
  for (size_t first = parts.size() - std::min(parts.size(), kMostTails); first < parts.size();
       ++first)
    for (const std::string& directory : directories)
      if (parts[first] != "..")
        add(joined(directory, normal.substr(parts[first].data() - normal.data())), true);

  for (const Prefix& prefix : prefixes)
    if (const std::string from = normal_path(prefix.from); is_under(normal, from))
      add(joined(prefix.to, normal.substr(from.size())), true);
  return found;
}

}  // namespace bt::source
