#include "views/script/sample_printer.h"

#include "base/text.h"
#include "binary/symbols/object.h"
#include "views/script/side_band.h"

namespace bt::script {
namespace {

using namespace field;
using perfdata::CpuMode;
using perfdata::Sample;
using stream::Item;
using Role = Speller::Role;

constexpr size_t kAddressWidth = 16;
constexpr int kFlagsWidth = 21;

// perf unwinds nothing from there, not even the first frame.
bool lacks_file(const process::Mapping* mapping) {
  return !mapping ||
         (mapping->object->identity().kind != symbols::ObjectIdentity::Kind::kGenerated &&
          !mapping->object->files().any());
}

// Its `addr` is where the program reached, so it has a name.
bool counts_page_faults(const perfdata::Attr& attr) {
  return attr.type == perfdata::EventType::kSoftware &&
         (attr.config == 2 || attr.config == 5 || attr.config == 6);
}

void print_branch_flags(perfdata::BranchFlags flags, TextBuffer& out) {
  const char prediction = flags.mispredicted() ? 'M' : flags.predicted() ? 'P' : '-';
  const char letters[] = {
      '/', prediction, '/', flags.in_transaction() ? 'X' : '-', '/', flags.aborted() ? 'A' : '-',
      '/'};
  (out << std::string_view(letters, sizeof letters)).decimal(flags.cycles());
  if (flags.bits >> 20 == 0)
    out << "//- ";
  else
    out << '/' << flags.type_name() << '/' << (flags.speculation() ? flags.speculation_name() : "-")
        << ' ';
}

void print_page_size(u64 size, TextBuffer& out) {
  if (size == 0) {
    out << " N/A";
    return;
  }
  char unit = 'B';
  for (const char larger : {'K', 'M', 'G', 'T'}) {
    if (size < 1024) break;
    size /= 1024;
    unit = larger;
  }
  (out << ' ').decimal(size) << unit;
}

}  // namespace

SharedByPrinters::SharedByPrinters(const stream::Recording& recording, const ScriptOptions& chosen)
    : options(chosen),
      header(recording.header()),
      chains(recording, chosen.most_frames, stream::CallChainReader::HardwareLeaf::kFunctionEntry),
      registers(recording.machine().objects().search().machine()),
      speller(header, chosen) {
  size_t width = 0;
  for (const perfdata::Event& event : header.events)
    width = std::max(width, event_names.emplace_back(printable(event.name)).size());
  for (std::string& name : event_names) name = fmt::format("{:>{}}: ", name, width);
}

const Spelling& SamplePrinter::spell(const process::ThreadView& thread, u64 address, Fields fields,
                                     std::optional<CpuMode> mode) {
  return *spellings_.get(
      thread, address, Speller::variant_of(fields, mode, Role::kPlain),
      [&] { return mode ? thread.find(address, *mode) : thread.find_anywhere(address); },
      [&](const process::Mapping* mapping) {
        return &shared_.speller.spell(mapping, address, fields, Role::kPlain);
      });
}

Speller::Verdict SamplePrinter::judge(const process::ThreadView& thread, u64 address,
                                      CpuMode mode) {
  return verdicts_.get(
      thread, address, static_cast<u32>(mode),
      [&] {
        return mode == CpuMode::kUnknown ? thread.find_anywhere(address)
                                         : thread.find(address, mode);
      },
      [&](const process::Mapping* mapping) { return shared_.speller.judge(mapping, address); });
}

void SamplePrinter::charge(const Item& item, const Sample& sample) {
  charged_ = {sample.ip, sample.cpu_mode()};
  if (!options_.is_mine || judge(item.thread, sample.ip, charged_.mode).is_mine) return;
  shared_.chains.read(item, sample, chain_);
  for (const stream::ChainFrame& frame : chain_.frames) {
    if (!judge(item.thread, frame.address - frame.is_return_address, frame.mode).is_mine) continue;
    charged_ = {frame.address - frame.is_return_address, frame.mode};
    return;
  }
}

bool SamplePrinter::covers_levels(const process::ThreadView& thread, u64 from, u64 to) const {
  if (options_.levels == ScriptOptions::Levels::kBoth) return true;
  return (thread.mode_of(from) == CpuMode::kKernel || thread.mode_of(to) == CpuMode::kKernel) ==
         (options_.levels == ScriptOptions::Levels::kKernelOnly);
}

bool SamplePrinter::passes(const Item& item, const Sample& sample, Fields fields) {
  if (!fields || !options_.samples.covers_moment(sample) ||
      !options_.samples.covers_thread(sample, item.thread.name->text))
    return false;
  if (!shared_.has_passed_sample.load(std::memory_order_relaxed)) shared_.has_passed_sample = true;
  const process::ThreadView& thread = item.thread;
  if (item.event->attr.is_branch_trace())
    return covers_levels(thread, sample.ip, sample.addr) &&
           (options_.code.empty() || judge(thread, sample.ip, CpuMode::kUnknown).is_covered ||
            judge(thread, sample.addr, CpuMode::kUnknown).is_covered);
  charge(item, sample);
  // Of a branch stack, the entries are filtered.
  return ((fields & kAnyBranchStack) || covers_levels(thread, sample.ip, sample.ip)) &&
         (options_.code.empty() || judge(thread, charged_.address, charged_.mode).is_covered);
}

void SamplePrinter::print(const Item& item, const Sample& sample, Page& page) {
  const Fields fields = options_.fields[item.event->index];
  if (!passes(item, sample, fields)) return;
  TextBuffer& out = page.text;
  print_line_start(item, sample, options_, page);
  if (fields & kPeriod) out.decimal(sample.period, 10) << ' ';
  if (fields & kEvent) out << shared_.event_names[item.event->index];
  if (fields & kFlags)
    (out << "  ").padded(item.branch ? kind_name(*item.branch) : "", -kFlagsWidth) << ' ';
  if (item.event->attr.is_branch_trace()) return print_branch(item, sample, fields, out);

  if ((fields & kTrace) && item.event->attr.type == perfdata::EventType::kTracepoint) {
    const std::scoped_lock lock(shared_.tracepoints_mutex);
    if (!shared_.tracepoints) shared_.tracepoints.emplace(shared_.header);
    shared_.tracepoints->print(item, sample, out);
  }
  print_memory_access(item, sample, fields, page);
  if (fields & kIp) print_place(item, sample, fields, out);
  if (fields & kInterruptRegisters) shared_.registers.print(sample.interrupt_registers, out);
  if (fields & kUserRegisters) shared_.registers.print(sample.user_registers, out);
  if (fields & kAnyBranchStack) print_branch_stack(item, sample, fields, out);
  if (fields & kPhysicalAddress) out.hex(sample.physical_address, kAddressWidth);
  if (fields & kDataPageSize) print_page_size(sample.data_page_size, out);
  if (fields & kCodePageSize) print_page_size(sample.code_page_size, out);
  out << '\n';
}

// The record's privilege level holds for one end at most, so each end is looked up by itself.
void SamplePrinter::print_branch(const Item& item, const Sample& sample, Fields fields,
                                 TextBuffer& out) {
  const Spelling* from = nullptr;
  if (shows_call_chain(item, options_)) {
    print_call_chain(item, sample, fields, out);
  } else if (fields & kIp) {
    from = &spell(item.thread, sample.ip, fields);
    (out << ' ').hex(sample.ip, kAddressWidth) << from->text;
  }
  const Spelling* to = fields & kAddr ? &spell(item.thread, sample.addr, fields) : nullptr;
  if (to) (out << " => ").hex(sample.addr, kAddressWidth) << to->text;
  const auto line_of = [](const Spelling* end) {
    return end->line.empty() ? std::string_view("[unknown]") : end->line;
  };
  if (from && to && (fields & kSourceLine))
    out << "\n  " << line_of(from) << " => " << line_of(to);
  else if (from && !from->line.empty())
    out << "\n  " << from->line;
  out << '\n';
}

void SamplePrinter::print_memory_access(const Item& item, const Sample& sample, Fields fields,
                                        Page& page) {
  TextBuffer& out = page.text;
  if (fields & kAddr) {
    out.hex(sample.addr, kAddressWidth);
    if (counts_page_faults(item.event->attr))
      out << spell(item.thread, sample.addr, fields & ~kSourceLine).text;
  }
  if (fields & kDataSource) {
    const size_t start = out.size();
    out.hex(sample.data_source, kAddressWidth) << ' ' << describe_data_source(sample.data_source);
    page.leave_gap(Page::Gap::Kind::kPadding, out.size() - start);
  }
  if (fields & kWeight) out.decimal(sample.weight, 16);
  if (fields & kInstructionLatency) out.decimal(sample.instruction_latency, 16);
  if (fields & kRetireLatency) out.decimal(sample.retire_latency, 16);
}

void SamplePrinter::print_place(const Item& item, const Sample& sample, Fields fields,
                                TextBuffer& out) {
  if (shows_call_chain(item, options_)) return print_call_chain(item, sample, fields, out);
  const Spelling& place = spell(item.thread, charged_.address, fields, charged_.mode);
  (out << ' ').hex(charged_.address, kAddressWidth) << place.text;
  if (!place.line.empty()) out << "\n  " << place.line;
}

void SamplePrinter::print_call_chain(const Item& item, const Sample& sample, Fields fields,
                                     TextBuffer& out) {
  out << '\n';
  shared_.chains.read(item, sample, chain_);
  const auto unwound = std::ranges::find(chain_.frames, true, &stream::ChainFrame::was_unwound);
  if (unwound != chain_.frames.end() && lacks_file(item.thread.user.find(unwound->address)))
    chain_.frames.erase(unwound, chain_.frames.end());
  std::span<const stream::ChainFrame> frames = chain_.frames;
  for (size_t i = 0; options_.is_mine && i < frames.size(); ++i) {
    const Speller::Verdict verdict =
        judge(item.thread, frames[i].address - frames[i].is_return_address, frames[i].mode);
    if (!verdict.is_mine) continue;
    chains_.print_first(item.thread, frames[i], verdict.hidden_frames, fields, out);
    frames = frames.subspan(i + 1);
    break;
  }
  chains_.print(item.thread, sample.tid, frames, fields, out);
}

void SamplePrinter::print_branch_stack(const Item& item, const Sample& sample, Fields fields,
                                       TextBuffer& out) {
  for (size_t i = 0; i < sample.branches.size(); ++i) {
    const perfdata::Branch branch = sample.branches[i];
    if (!covers_levels(item.thread, branch.from, branch.to)) continue;
    if (fields & kBranchStack || !(fields & kBranchStackSymbols)) out << ' ';
    print_branch_end(item.thread, branch.from, fields, out);
    out << '/';
    print_branch_end(item.thread, branch.to, fields, out);
    print_branch_flags(branch.flags, out);
  }
}

void SamplePrinter::print_branch_end(const process::ThreadView& thread, u64 address, Fields fields,
                                     TextBuffer& out) {
  const Fields of_object = fields & (kDso | kDsoOffset);
  if (!(fields & kBranchStack) && (fields & kBranchStackSymbols)) {
    const std::string_view text = spell(thread, address, kSymbol | kSymbolOffset | of_object).text;
    out << text.substr(1);
    return;
  }
  const process::Mapping* mapping = fields & kBranchStack ? nullptr : thread.find_anywhere(address);
  (out << "0x").hex(mapping ? mapping->object->address_of(mapping->offset_of(address)) : address);
  if (of_object) out << spell(thread, address, of_object).text;
}

}  // namespace bt::script
