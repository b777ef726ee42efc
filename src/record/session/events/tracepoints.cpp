#include "record/session/events/tracepoints.h"

#include <fnmatch.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

class TraceFolder {
 public:
  TraceFolder() {
    for (const char* place : {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"})
      if (path_ = place; is_readable()) return;
    if (path_ = mount_point_of("tracefs"); !path_.empty() && is_readable()) return;
    mount_privately();
    if (is_readable()) return;
    fail(
        "tracepoints need tracefs, which this user cannot read. Run as root, or mount it at "
        "/sys/kernel/tracing with -o mode=755 and set kernel.perf_event_paranoid=-1");
  }

  std::vector<std::string> list(std::string_view folder) const {
    return list_folder(fmt::format("{}/{}", path_, folder));
  }
  std::string read(std::string_view file) const {
    return read_regular_file(fmt::format("{}/{}", path_, file)).value_or("");
  }
  std::optional<u64> id_of(std::string_view system, std::string_view name) const {
    return parse_unsigned(trim(read(fmt::format("events/{}/{}/id", system, name))));
  }

 private:
  bool is_readable() const { return access((path_ + "/events").c_str(), R_OK) == 0; }

  // A mount that is attached nowhere leaves no trace on the machine: fsopen(2).
  void mount_privately() {
    constexpr unsigned kCloseOnExec = 1;
    constexpr unsigned kCreate = 6;
    const FileDescriptor context(static_cast<int>(syscall(SYS_fsopen, "tracefs", kCloseOnExec)));
    if (context && syscall(SYS_fsconfig, context.get(), kCreate, nullptr, nullptr, 0) == 0)
      mount_ =
          FileDescriptor(static_cast<int>(syscall(SYS_fsmount, context.get(), kCloseOnExec, 0)));
    path_ = fmt::format("/proc/self/fd/{}", mount_.get());
  }

  std::string path_;
  FileDescriptor mount_;
};

bool fits_pattern(std::string_view pattern, const std::string& name) {
  return fnmatch(std::string(pattern).c_str(), name.c_str(), 0) == 0;
}

}  // namespace

std::vector<Tracepoint> find_tracepoints(std::string_view system, std::string_view name) {
  const TraceFolder tracefs;
  std::vector<Tracepoint> found;
  for (const std::string& folder : tracefs.list("events")) {
    if (!fits_pattern(system, folder)) continue;
    for (const std::string& entry : tracefs.list("events/" + folder))
      if (const auto id = fits_pattern(name, entry) ? tracefs.id_of(folder, entry) : std::nullopt)
        found.push_back({fmt::format("{}:{}", folder, entry), *id});
  }
  return found;
}

// The layout is that of trace-cmd.dat.v6(5).
perfdata::ByteWriter describe_tracepoints(std::span<const perfdata::EventToWrite> events) {
  const TraceFolder tracefs;
  std::set<u64> wanted;
  for (const perfdata::EventToWrite& event : events)
    if (event.attr.type == perfdata::EventType::kTracepoint) wanted.insert(event.attr.config);
  std::map<std::string, std::vector<std::string>> formats;  // by system
  const auto add = [&](std::string_view system, std::string_view name) {
    if (const auto id = tracefs.id_of(system, name); id && wanted.erase(*id))
      formats[std::string(system)].push_back(
          tracefs.read(fmt::format("events/{}/{}/format", system, name)));
  };
  for (const perfdata::EventToWrite& event : events)
    if (const auto parts = split(event.name, ":/"); parts.size() >= 2) add(parts[0], parts[1]);
  // The user has given the others names of their own.
  for (const std::string& system : tracefs.list("events"))
    if (!wanted.empty())
      for (const std::string& name : tracefs.list("events/" + system)) add(system, name);

  perfdata::ByteWriter out;
  const auto word = [&](std::string_view text) { out.append(as_bytes(text)).zeros(1); };
  const auto file = [&](std::string_view text) {
    out.put<u64>(text.size()).append(as_bytes(text));
  };
  word("\x17\x08\x44tracing0.6");
  out.put<u8>(std::endian::native == std::endian::big).put<u8>(sizeof(long));
  out.put<u32>(sysconf(_SC_PAGESIZE));
  for (const std::string name : {"header_page", "header_event"}) {
    word(name);
    file(tracefs.read("events/" + name));
  }
  out.put<u32>(formats["ftrace"].size());
  for (const std::string& format : formats["ftrace"]) file(format);
  formats.erase("ftrace");
  out.put<u32>(formats.size());
  for (const auto& [system, texts] : formats) {
    word(system);
    out.put<u32>(texts.size());
    for (const std::string& format : texts) file(format);
  }
  const std::string strings = tracefs.read("printk_formats");
  out.put<u32>(0).put<u32>(strings.size()).append(as_bytes(strings)).put<u64>(0);
  return out;
}

}  // namespace bt::record
