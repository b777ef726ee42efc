#include "record/session/output/generated_kernel_code.h"

#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <map>

#include "base/file.h"
#include "base/text.h"

namespace bt::record {
namespace {

int call_bpf(bpf_cmd command, bpf_attr& request) {
  return static_cast<int>(syscall(SYS_bpf, command, &request, sizeof request));
}

// By address. Empty without CAP_SYS_ADMIN.
std::map<u64, u32> lengths_of_bpf_functions() {
  constexpr u32 kMostFunctions = 256;  // BPF_MAX_SUBPROGS
  std::map<u64, u32> lengths;
  bpf_attr request;
  const auto cleared = [&]() -> bpf_attr& {
    std::memset(&request, 0, sizeof request);
    return request;
  };
  for (u32 id = 0; cleared().start_id = id, call_bpf(BPF_PROG_GET_NEXT_ID, request) == 0;) {
    id = request.next_id;
    cleared().prog_id = id;
    const FileDescriptor program(call_bpf(BPF_PROG_GET_FD_BY_ID, request));
    std::array<u64, kMostFunctions> addresses{};
    std::array<u32, kMostFunctions> sizes{};
    bpf_prog_info info{};
    info.nr_jited_ksyms = info.nr_jited_func_lens = kMostFunctions;
    info.jited_ksyms = reinterpret_cast<uintptr_t>(addresses.data());
    info.jited_func_lens = reinterpret_cast<uintptr_t>(sizes.data());
    cleared().info = {static_cast<u32>(program.get()), sizeof info,
                      reinterpret_cast<uintptr_t>(&info)};
    if (!program || call_bpf(BPF_OBJ_GET_INFO_BY_FD, request) != 0) continue;
    for (u32 i = 0; i < std::min(info.nr_jited_ksyms, kMostFunctions); ++i)
      lengths[addresses[i]] = sizes[i];
  }
  return lengths;
}

}  // namespace

std::vector<perfdata::KsymbolRecord> generated_kernel_code(std::string_view kallsyms) {
  // The lines of the kernel proper come first, and name no owner.
  const size_t owned = kallsyms.find('[');
  if (owned == kallsyms.npos) return {};
  std::map<u64, std::string_view> names;  // empty for a module's
  for (std::string_view rest = kallsyms.substr(kallsyms.rfind('\n', owned) + 1); !rest.empty();) {
    std::string_view line = take_line(rest);
    const u64 address = parse_unsigned(take_word(line), 16).value_or(0);
    take_word(line);
    const std::string_view name = take_word(line);
    const std::string_view owner = take_word(line);
    if (address) names[address] = owner == "[bpf]" || owner.starts_with("[__builtin__") ? name : "";
  }
  const std::map<u64, u32> lengths = lengths_of_bpf_functions();
  std::vector<perfdata::KsymbolRecord> code;
  for (auto symbol = names.begin(); symbol != names.end(); ++symbol) {
    const auto& [address, name] = *symbol;
    if (name.empty()) continue;
    // The list has no sizes, and a trampoline has at most a page.
    const auto next = std::next(symbol);
    const u64 room =
        std::min<u64>(next == names.end() ? kPageSize : next->first - address, kPageSize);
    const auto known = lengths.find(address);
    code.push_back(
        {address, known == lengths.end() ? static_cast<u32>(room) : known->second, false, name});
  }
  return code;
}

}  // namespace bt::record
