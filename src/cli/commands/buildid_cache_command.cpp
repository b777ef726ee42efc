
#include <filesystem>

#include "base/error.h"
#include "base/path.h"
#include "base/text_buffer.h"
#include "binary/symbols/elf_file.h"
#include "cli/command.h"
#include "record/session/output/build_id_cache.h"

namespace bt::cli {
namespace {

using record::BuildIdCache;

// A file that is gone keeps the name that it was given.
std::string cached_name(const std::string& path) {
  return path.starts_with('[') ? path : real_path(std::filesystem::absolute(path));
}

std::unique_ptr<symbols::ElfFile> open_binary(const std::string& path) {
  if (!open_regular_file(path)) fail_errno(path);
  auto file = symbols::ElfFile::open(path);
  if (!file) fail("{} is not an ELF file", path);
  if (file->build_id().empty()) fail("{} has no build id; link it with -Wl,--build-id", path);
  return file;
}

class BuildIdCacheCommand : public Command {
 public:
  void declare(OptionTable& table) override {
    const auto action = [&](char letter, const char* name, const char* help, auto method) {
      table.value(letter, name, "FILES", help, [this, method](std::string_view list) {
        for (const std::string_view file : split(list, ","))
          actions_.emplace_back(
              [this, method, path = std::string(file)] { (this->*method)(path); });
      });
    };
    action('a', "add", "Add binaries or debug files", &BuildIdCacheCommand::add);
    action('u', "update", "Add them, replacing copies with the same build id",
           &BuildIdCacheCommand::update);
    action('r', "remove", "Remove the entries with these files' build ids",
           &BuildIdCacheCommand::remove);
    action('p', "purge", "Remove every build of these paths", &BuildIdCacheCommand::purge);
    table.toggle('P', "purge-all", "Remove everything", [this](bool on) {
      if (on) actions_.emplace_back([this] { remove_if([](const auto&) { return true; }); });
    });
    table.flag('l', "list", "List each entry's build id and path", list_);
    table.unsupported("f:force k:kcore M:missing v:verbose debuginfod target-ns");
  }

  int run(Arguments) override {
    if (actions_.empty() && !list_) fail("give --add, --update, --remove, --purge or --list");
    for (const auto& action : actions_) action();
    if (!list_) return 0;
    TextBuffer out;
    for (const auto& [id, path] : cache_.list())
      out << printable(id) << ' ' << printable(path) << '\n';
    out.flush();
    return 0;
  }

 private:
  void add(const std::string& path) { store(path, false); }
  void update(const std::string& path) { store(path, true); }

  void store(const std::string& path, bool replace) {
    const auto file = open_binary(path);
    const std::string_view kind = file->has_code() ? "elf" : "debug";
    if (replace || !cache_.has(file->build_id(), kind))
      cache_.add(file->build_id(), cached_name(path), kind, file->bytes());
  }

  void remove(const std::string& path) {
    const std::string id = open_binary(path)->build_id().hex();
    if (!remove_if([&](const auto& entry) { return entry.id == id; }))
      fail("{} (build id {}) is not in the cache", path, id);
  }

  void purge(const std::string& path) {
    const std::string cached = cached_name(path);
    if (!remove_if([&](const auto& entry) { return entry.path == cached; }))
      fail("{} is not in the cache", cached);
  }

  bool remove_if(const std::function<bool(const BuildIdCache::Entry&)>& matches) {
    bool any = false;
    for (const BuildIdCache::Entry& entry : cache_.list()) {
      if (!matches(entry)) continue;
      cache_.remove(entry);
      any = true;
    }
    return any;
  }

  BuildIdCache cache_;
  std::vector<std::function<void()>> actions_;
  bool list_ = false;
};

}  // namespace

extern const CommandInfo kBuildIdCacheCommand = {
    "buildid-cache", "Add, list and remove the copies of binaries that reports use", "",
    "backtrail buildid-cache --add ./program\n"
    "backtrail buildid-cache --list\n"
    "backtrail buildid-cache --purge ./program",
    make_command<BuildIdCacheCommand>};

}  // namespace bt::cli
