#include "binary/symbols/generated_code.h"

#include "base/error.h"

namespace bt::symbols {
namespace {

constexpr size_t kLargestMap = size_t{1} << 30;

// The number that a running process has inside its own container; empty if that is not known.
std::string innermost_pid(i32 pid) {
  const std::string status = read_regular_file(fmt::format("/proc/{}/status", pid)).value_or("");
  for (std::string_view rest = status; !rest.empty();)
    if (const std::string_view line = take_line(rest); line.starts_with("NSpid:"))
      return std::string(split(line, " \t").back());
  return "";
}

std::vector<std::string> candidates(const ObjectIdentity& identity, const Search& search) {
  if (search.archive) return {};
  const bool is_dump = identity.kind == ObjectIdentity::Kind::kJitDump;
  std::vector<std::string> paths = {search.symfs + identity.path};
  if (!search.symfs.empty()) {
    paths.push_back(fmt::format("{}/{}", search.symfs, base_name(identity.path)));
    paths.push_back(identity.path);
  }
  if (const std::string inner = search.may_be_here() ? innermost_pid(identity.pid) : "";
      !inner.empty())
    paths.push_back(fmt::format("/proc/{}/root{}", identity.pid,
                                is_dump ? identity.path : fmt::format("/tmp/perf-{}.map", inner)));
  if (is_dump) paths.emplace_back(base_name(identity.path));
  return paths;
}

}  // namespace

GeneratedCode find_generated_code(const ObjectIdentity& identity, const Search& search) {
  GeneratedCode code;
  std::optional<MappedMemory> file = search.read_packed(identity.packed_name("generated"));
  for (const std::string& path : candidates(identity, search))
    if (!file) file = map_regular_file(code.tried.emplace_back(path));
  if (!file) return code;
  if (identity.kind == ObjectIdentity::Kind::kJitDump) {
    if (JitDump::recognises(file->bytes())) code.dump = std::make_unique<JitDump>(std::move(*file));
  } else if (file->bytes().size() <= kLargestMap) {
    code.map = MappedMemory::copy_of(file->bytes());  // a running JVM rewrites it in place
  }
  return code;
}

}  // namespace bt::symbols
