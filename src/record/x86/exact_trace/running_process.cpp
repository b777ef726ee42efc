#include "record/x86/exact_trace/running_process.h"

#include <sys/mman.h>

#include "base/error.h"
#include "binary/symbols/elf_file.h"
#include "record/session/target/procfs.h"

namespace bt::record::exact_trace {

void check_running_process(const Tracee& thread, SeccompFilters& filters) {
  filters.learn_installed(thread);
  // The kernel would find no critical section at the translated addresses, and never restart one.
  for (const perfdata::MappingToWrite& mapping : mappings_of(thread.id())) {
    if (!(mapping.protection & PROT_EXEC) || !mapping.inode || (mapping.flags & MAP_SHARED))
      continue;
    const auto file =
        symbols::ElfFile::open(fmt::format("/proc/{}/root{}", thread.id(), mapping.path));
    if (file && file->section("__rseq_cs"))
      fail("{} has restartable sequences, which are safe only in a trace from the program's start",
           mapping.path);
  }
}

void check_running_thread(const Tracee& thread, const Registers& registers) {
  if (!is_64_bit(registers)) fail("it is a 32-bit program");
  const std::string status =
      read_regular_file(fmt::format("/proc/{}/status", thread.id())).value_or("");
  if (value_of(status, "x86_Thread_features").find("shstk") != std::string_view::npos)
    fail("it has a shadow stack");
  if (!registers.gs_base) return;
  // A recorder that was killed has left its region, and the GS base that points there.
  bool is_left_over = false;
  for (const perfdata::MappingToWrite& mapping : mappings_of(thread.id())) {
    if (!mapping.path.starts_with("/memfd:backtrail")) continue;
    is_left_over |= registers.gs_base - mapping.start < mapping.size;
    if (registers.rip - mapping.start < mapping.size)
      fail("it still runs in the code of an earlier trace");
  }
  if (!is_left_over) fail("it uses the GS register, which the translator needs");
}

}  // namespace bt::record::exact_trace
