#pragma once

#include <string>
#include <vector>

// Paths as text: nothing here looks at the disk.
namespace bt {

// `rest` counts as relative even if it starts with a slash.
std::string joined_path(std::string_view folder, std::string_view rest);

// The names that its normal path consists of.
std::vector<std::string_view> path_components(std::string_view path);

// Without `.`, doubled slashes, and `..` that follows a name.
std::string normal_path(std::string_view path);

// Whether `path` is `folder` or lies under it. Both are normal paths.
bool is_under(std::string_view path, std::string_view folder);

}  // namespace bt
