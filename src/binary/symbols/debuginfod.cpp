#include "binary/symbols/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <memory>
#include <system_error>

#include "base/error.h"
#include "base/file.h"
#include "base/progress.h"

namespace bt::symbols::debuginfod {
namespace {

using Clock = std::chrono::steady_clock;

constexpr u64 kDefaultPatienceSeconds = 20;

// Loaded on first use: with libcurl and its dependencies it would double every start-up.
struct Library {
  void* handle = dlopen(DEBUGINFOD_SONAME, RTLD_NOW | RTLD_LOCAL);
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member's name
#define BT_FUNCTION(name)             \
  decltype(&debuginfod_##name) name = \
      reinterpret_cast<decltype(name)>(handle ? dlsym(handle, "debuginfod_" #name) : nullptr)
  // NOLINTEND(bugprone-macro-parentheses)
  BT_FUNCTION(begin);
  BT_FUNCTION(end);
  BT_FUNCTION(find_debuginfo);
  BT_FUNCTION(find_executable);
  BT_FUNCTION(find_source);
  BT_FUNCTION(set_progressfn);
  BT_FUNCTION(set_user_data);
  BT_FUNCTION(get_user_data);
  BT_FUNCTION(get_url);
#undef BT_FUNCTION
};

const Library& library() {
  static const Library loaded;
  return loaded;
}

std::chrono::seconds patience() {
  const char* chosen = std::getenv(DEBUGINFOD_TIMEOUT_ENV_VAR);
  const u64 seconds = parse_unsigned(chosen ? chosen : "").value_or(kDefaultPatienceSeconds);
  return std::chrono::seconds(seconds == 0 || seconds > INT32_MAX ? INT32_MAX : seconds);
}

struct Transfer {
  std::string_view name;
  long bytes = 0;
  Clock::time_point last_change = Clock::now();
};

// The library calls this at least once a second. Any result but 0 cancels the transfer.
int on_progress(debuginfod_client* client, long done, long total) {
  Transfer& transfer = *static_cast<Transfer*>(library().get_user_data(client));
  // Until a server answers, `done` only counts the calls. The server need not tell the size.
  const bool has_begun = total > 0 || library().get_url(client);
  if (has_begun && std::exchange(transfer.bytes, done) != done) transfer.last_change = Clock::now();
  const std::string of_total = total > 0 ? fmt::format(" of {}", total / 1'000'000 + 1) : "";
  Progress::set_aside(
      has_begun ? fmt::format("downloading {}: {}{} MB", transfer.name, done / 1'000'000, of_total)
                : fmt::format("asking debuginfod for {}", transfer.name));
  return Clock::now() - transfer.last_change > patience();
}

using Query = std::function<int(debuginfod_client*, const u8* id, int size, char** path)>;

int ask(const Query& query, Bytes id, std::string_view name, std::string& path) {
  const std::unique_ptr<debuginfod_client, void (*)(debuginfod_client*)> client(library().begin(),
                                                                                library().end);
  if (!client) return -ENOMEM;
  Transfer transfer{name};
  library().set_user_data(client.get(), &transfer);
  library().set_progressfn(client.get(), on_progress);
  char* cached = nullptr;
  const int result = query(client.get(), id.data(), static_cast<int>(id.size()), &cached);
  Progress::set_aside("");
  if (result < 0) return Clock::now() - transfer.last_change >= patience() ? -ETIME : result;
  const FileDescriptor opened(result);
  path = cached;
  std::free(cached);
  return 0;
}

Download fetch(const BuildId& id, std::string_view name, const Query& query) {
  // A server that hangs would cost the whole time-out again for each file.
  static std::atomic<bool> timed_out = false;
  if (!is_configured() || id.empty()) return {};
  if (!library().get_url) return {"", "debuginfod needs " DEBUGINFOD_SONAME};
  Download download;
  int result = -ETIME;
  for (const BuildId& spelling : id.spellings()) {
    if (timed_out) break;
    result = ask(query, spelling.bytes(), name, download.path);
    if (result != -ENOENT) break;
  }
  if (result == -ETIME) timed_out = true;
  if (result == -ETIME)
    download.failure = fmt::format("debuginfod did not answer within {} s", patience().count());
  else if (result == -ENOENT)
    download.failure = "debuginfod does not have it";
  else if (result < 0)
    download.failure = "debuginfod failed: " + std::generic_category().message(-result);
  return download;
}

}  // namespace

bool is_configured() {
  const char* urls = std::getenv(DEBUGINFOD_URLS_ENV_VAR);
  return urls && !trim(urls).empty();
}

Download fetch_debug_file(const BuildId& id, std::string_view name) {
  return fetch(id, fmt::format("the debug file of {}", name),
               [](auto... arguments) { return library().find_debuginfo(arguments...); });
}

Download fetch_binary(const BuildId& id, std::string_view name) {
  return fetch(id, name, [](auto... arguments) { return library().find_executable(arguments...); });
}

Download fetch_source(const BuildId& id, const std::string& path) {
  if (!path.starts_with('/')) return {};
  return fetch(id, base_name(path), [&](auto* client, const u8* bytes, int size, char** cached) {
    return library().find_source(client, bytes, size, path.c_str(), cached);
  });
}

}  // namespace bt::symbols::debuginfod
