#include "base/path.h"

#include <absl/container/flat_hash_map.h>

#include <filesystem>

namespace bt {

std::string joined_path(std::string_view folder, std::string_view rest) {
  std::string path(folder);
  while (rest.starts_with('/')) rest.remove_prefix(1);
  if (!path.empty() && !path.ends_with('/') && !rest.empty()) path += '/';
  return path.append(rest);
}

// The library allocates for each part of a path, and every unit of a binary names the same files.
std::string normal_path(std::string_view path) {
  thread_local absl::flat_hash_map<std::string, std::string> known;
  const auto [entry, is_new] = known.try_emplace(std::string(path));
  std::string& normal = entry->second;
  if (is_new) normal = std::filesystem::path(path).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
  return normal == "." ? "" : normal;
}

bool path_ends_in(std::string_view path, std::string_view tail) {
  const std::string whole = normal_path(path);
  const std::string end = normal_path(tail);
  return whole == end || (!end.starts_with('/') && whole.ends_with('/' + end));
}

std::string_view last_parts(std::string_view path, size_t count) {
  size_t start = path.size();
  for (; count > 0 && start != path.npos; --count)
    start = start ? path.rfind('/', start - 1) : path.npos;
  return path.substr(start + 1);
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(path, error);
  return error ? path : real.native();
}

bool is_same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  return std::filesystem::equivalent(a, b, error);
}

bool is_under(std::string_view path, std::string_view folder) {
  if (folder.empty()) return !path.starts_with('/');
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

}  // namespace bt
