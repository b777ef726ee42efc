#include "binary/source/own_code.h"

#include <algorithm>
#include <filesystem>

#include "base/path.h"

namespace bt::source {
OwnCode::OwnCode(const std::vector<std::string>& folders, Search search)
    : search_(std::move(search)) {
  for (const std::string& folder : folders) {
    std::error_code error;
    // "." must not claim the relative paths of every library that was built with a prefix map.
    for (const std::string& spelling :
         {normal_path(folder), real_path(folder),
          normal_path(std::filesystem::absolute(folder, error).native())})
      if (!spelling.empty()) folders_.push_back(spelling);
  }
}

bool OwnCode::holds(const std::string& recorded_path) const {
  const auto is_inside = [this](const std::string& path) {
    return std::ranges::any_of(folders_,
                               [&](const auto& folder) { return is_under(path, folder); });
  };
  if (is_inside(normal_path(recorded_path))) return true;
  for (const Search::Candidate& candidate : search_.candidates(recorded_path, ""))
    if (std::error_code error; std::filesystem::exists(candidate.path, error))
      return is_inside(real_path(candidate.path));
  return false;
}

}  // namespace bt::source
