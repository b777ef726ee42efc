#pragma once

#include "profile/collect/address_cache.h"
#include "replay/stream/call_chain.h"
#include "views/script/chain_printer.h"
#include "views/script/hardware_fields.h"
#include "views/script/page.h"
#include "views/script/speller.h"
#include "views/script/tracepoints.h"

namespace bt::script {

// What the threads' printers have in common.
struct SharedByPrinters {
  SharedByPrinters(const stream::Recording& recording, const ScriptOptions& chosen);

  const ScriptOptions& options;
  const perfdata::Header& header;
  const stream::CallChainReader chains;
  const RegisterPrinter registers;
  std::vector<std::string> event_names;  // aligned, with what follows them
  Speller speller;
  std::atomic<bool> has_passed_sample = false;  // the filters on threads and moments
  // libtraceevent parses with global state.
  std::mutex tracepoints_mutex;
  std::optional<Tracepoints> tracepoints;
};

// Prints samples, on one thread.
class SamplePrinter {
 public:
  explicit SamplePrinter(SharedByPrinters& shared)
      : shared_(shared), options_(shared.options), chains_(shared.speller) {}

  void begin_page() { chains_.begin_page(); }
  // Prints nothing if a filter leaves the sample out.
  void print(const stream::Item& item, const perfdata::Sample& sample, Page& page);
  // Announces the address of a sample that is soon to come.
  void expect(u64 address) {
    chains_.expect(address);
    spellings_.expect(address);
  }

 private:
  bool passes(const stream::Item& item, const perfdata::Sample& sample, Fields fields);
  Speller::Verdict judge(const process::ThreadView& thread, u64 address, perfdata::CpuMode mode);
  // Sets `charged_`. With --mine, that is the chain's innermost frame in the user's own code.
  void charge(const stream::Item& item, const perfdata::Sample& sample);
  bool covers_levels(const process::ThreadView& thread, u64 from, u64 to) const;
  // Without a mode, the address is looked for among both user and kernel mappings.
  const Spelling& spell(const process::ThreadView& thread, u64 address, Fields fields,
                        std::optional<perfdata::CpuMode> mode = std::nullopt);

  void print_branch(const stream::Item& item, const perfdata::Sample& sample, Fields fields,
                    TextBuffer& out);
  void print_memory_access(const stream::Item& item, const perfdata::Sample& sample, Fields fields,
                           Page& page);
  void print_place(const stream::Item& item, const perfdata::Sample& sample, Fields fields,
                   TextBuffer& out);
  void print_call_chain(const stream::Item& item, const perfdata::Sample& sample, Fields fields,
                        TextBuffer& out);
  void print_branch_stack(const stream::Item& item, const perfdata::Sample& sample, Fields fields,
                          TextBuffer& out);
  void print_branch_end(const process::ThreadView& thread, u64 address, Fields fields,
                        TextBuffer& out);

  SharedByPrinters& shared_;
  const ScriptOptions& options_;
  profile::AddressCache<const Spelling*> spellings_;
  ChainPrinter chains_;
  profile::AddressCache<Speller::Verdict> verdicts_;
  stream::ChainFrame charged_;
  stream::CallChain chain_;
};

}  // namespace bt::script
