#include "base/path.h"

#include <algorithm>

namespace bt {

std::string joined_path(std::string_view folder, std::string_view rest) {
  std::string path(folder);
  while (rest.starts_with('/')) rest.remove_prefix(1);
  if (!path.empty() && !path.ends_with('/') && !rest.empty()) path += '/';
  return path.append(rest);
}

std::vector<std::string_view> path_components(std::string_view path) {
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

std::string normal_path(std::string_view path) {
  std::string normal = path.starts_with('/') ? "/" : "";
  for (const std::string_view part : path_components(path))
    normal.append(normal.empty() || normal.ends_with('/') ? "" : "/").append(part);
  return normal;
}

bool is_under(std::string_view path, std::string_view folder) {
  if (folder.empty()) return !path.starts_with('/');
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

}  // namespace bt
