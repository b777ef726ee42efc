#include "cli/source_options.h"

#include <sys/stat.h>

#include "base/error.h"
#include "source/own_code.h"

namespace bt::cli {

void SourceOptions::declare(OptionTable& options, char letter) {
  options.value(letter, "source", "DIR", "Look for source files under this directory too",
                [this](std::string_view text) {
                  const std::string& directory = search_.directories.emplace_back(text);
                  struct stat status {};
                  if (stat(directory.c_str(), &status) != 0) fail_errno(directory);
                  if (!S_ISDIR(status.st_mode)) fail("{} is not a directory", directory);
                });
  options.value(0, "prefix", "OLD=NEW", "Sources that were compiled under OLD are now under NEW",
                [this](std::string_view text) {
                  const size_t equals = text.find('=');
                  if (equals == text.npos) fail("expected OLD=NEW, but got '{}'", text);
                  search_.prefixes.push_back(
                      {std::string(text.substr(0, equals)), std::string(text.substr(equals + 1))});
                });
}

void SourceOptions::declare_with_mine(OptionTable& options) {
  declare(options);
  options.value(0, "mine", "PATH", "Charge each sample to its innermost frame under this folder",
                [this](std::string_view path) {
                  if (path.empty()) fail("the path is empty");
                  mine_.emplace_back(path);
                });
}

names::IsMine SourceOptions::is_mine(const std::string& symfs, bool inlines) const {
  if (mine_.empty()) return {};
  if (!inlines) fail("--mine needs inlined frames, which --no-inline leaves out");
  return [own = source::OwnCode(mine_, search(symfs))](std::string_view path) {
    return !path.empty() && own.holds(std::string(path));
  };
}

source::Search SourceOptions::search(const std::string& symfs) const {
  source::Search search = search_;
  search.symfs = symfs;
  return search;
}

}  // namespace bt::cli
