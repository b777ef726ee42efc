#include "record/x86/branch_stacks/ptrace_users.h"

#include <filesystem>

#include "base/text.h"
#include "binary/symbols/elf_file.h"
#include "record/session/target/procfs.h"

namespace bt::record {
namespace {

using namespace std::string_view_literals;

std::string_view use_of_ptrace(const std::string& program) {
  const auto file = symbols::ElfFile::open(program);
  if (!file) return "";
  const symbols::ElfSection* table = file->section(file->has(".dynstr") ? ".dynstr" : ".strtab");
  const auto names = [&](std::string_view text) {
    return table && as_text(table->stored).find(text) != std::string_view::npos;
  };
  if (names("libasan.so") || names("liblsan.so") || names("__lsan_"))
    return "its LeakSanitizer needs ptrace, unless ASAN_OPTIONS has detect_leaks=0";
  return names("ptrace\0"sv) ? "it may have needed ptrace" : "";
}

}  // namespace

void PtraceUsers::note_program(pid_t process) {
  std::error_code ignored;
  programs_[process] = std::filesystem::read_symlink(fmt::format("/proc/{}/exe", process), ignored);
}

void PtraceUsers::note_refused_call(pid_t thread) {
  warn_once(fmt::format("{} was refused ptrace", name_of(thread)));
}

void PtraceUsers::note_end(pid_t process, int wait_status) {
  const auto program = programs_.extract(process);
  if (!program || wait_status == 0 || has_warned_) return;
  const auto [use, is_new] = uses_.try_emplace(program.mapped());
  if (is_new) use->second = use_of_ptrace(use->first);
  if (!use->second.empty())
    warn_once(fmt::format("{} failed, and {}", base_name(use->first), use->second));
}

void PtraceUsers::warn_once(std::string_view what) {
  if (std::exchange(has_warned_, true)) return;
  diagnostics_.warn("{}. A thread can have only one tracer, and -b in software takes that place",
                    what);
}

}  // namespace bt::record
