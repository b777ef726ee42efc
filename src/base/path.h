#pragma once

#include <string>

namespace bt {

// `rest` counts as relative even if it starts with a slash.
std::string joined_path(std::string_view folder, std::string_view rest);

// Without `.`, doubled slashes, and `..` that follows a name.
std::string normal_path(std::string_view path);

// By whole names: "a/b.c" ends in "b.c", and "ab.c" does not.
bool path_ends_in(std::string_view path, std::string_view tail);
// "b/c" for "/a/b/c" and 2; the whole path if it has fewer.
std::string_view last_parts(std::string_view path, size_t count);

// Whether `path` is `folder` or lies under it. Both are normal paths.
bool is_under(std::string_view path, std::string_view folder);

// Only these two look at the disk. A path that leads nowhere stays as it is.
std::string real_path(const std::string& path);
bool is_same_file(const std::string& a, const std::string& b);

}  // namespace bt
