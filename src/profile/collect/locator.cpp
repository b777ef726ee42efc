#include "profile/collect/locator.h"

#include "binary/symbols/object.h"
#include "profile/symbolize/place_cache.h"
#include "replay/unwind/code_reading.h"

namespace bt::profile {
namespace {

using perfdata::CpuMode;

// Then its files may not be needed at all. A failure comes again where the result is needed.
bool is_remembered(const symbols::Object& object) noexcept try {
  const std::optional<PlaceCache> cache = PlaceCache::of(object);
  return cache && cache->exists();
} catch (const std::exception&) {
  return false;
}

}  // namespace

u32 Locator::context_of(const perfdata::Event& event, const process::ThreadView& thread,
                        const perfdata::SampleIdentity& sample) {
  const u64 quantum = options_.time_quantum;
  const Context context{event.index,
                        options_.wants(need::kComm) ? thread.name->id : 0,
                        options_.wants(need::kPid) ? sample.pid : 0,
                        options_.wants(need::kTid) ? sample.tid : 0,
                        options_.wants(need::kCpu) ? sample.cpu : 0,
                        quantum ? sample.time / quantum * quantum : 0};
  if (last_context_ && last_context_->first == context) return last_context_->second;
  const auto [entry, is_new] = contexts_.try_emplace(context);
  if (is_new) entry->second = numbering_.contexts.intern(context);
  last_context_ = *entry;
  return entry->second;
}

void Locator::locate_chain(const process::ThreadView& thread, const stream::CallChain& chain,
                           std::vector<u32>& key) {
  const auto is_doubtful = [this](const stream::ChainFrame& frame) {
    return frame.is_return_address && !frame.was_unwound && !options_.wants(need::kGarbage);
  };
  CpuMode broken_in = CpuMode::kUnknown;
  bool ends_in_garbage = false;
  for (const stream::ChainFrame& frame : chain.frames)
    is_doubtful(frame) ? callers_.expect(frame.address) : locations_.expect(frame.address);
  for (const stream::ChainFrame& frame : chain.frames) {
    if (!is_doubtful(frame)) {
      key.push_back(locate(thread, frame));
      ends_in_garbage = false;
      continue;
    }
    const Caller caller = callers_.get(
        thread, frame.address, static_cast<u32>(frame.mode),
        [&] { return thread.find(frame.address - 1, frame.mode); },
        [&](const process::Mapping* mapping) { return judge_caller(mapping, frame); });
    const u32 location = broken_in == frame.mode ? caller.after_garbage : caller.location;
    ends_in_garbage = caller.is_garbage || location != caller.location;
    if (ends_in_garbage) broken_in = frame.mode;
    if (!ends_in_garbage || key.back() != location) key.push_back(location);
  }
  if (chain.end != unwind::StackEnd::kWhole && !ends_in_garbage)
    key.push_back(marker({.offset = static_cast<u64>(chain.end),
                          .mode = CpuMode::kUser,
                          .role = Location::Role::kCut}));
}

Locator::Caller Locator::judge_caller(const process::Mapping* mapping,
                                      const stream::ChainFrame& frame) {
  const auto garbage = [&] {
    return marker({.object = mapping ? mapping->object : nullptr,
                   .mode = frame.mode,
                   .role = Location::Role::kGarbage});
  };
  const ReturnAddress verdict = judge_return_address(mapping, frame.address);
  if (verdict == ReturnAddress::kImpossible) return {garbage(), garbage(), true};
  const u32 location =
      intern(mapping, {frame.address, frame.mode, verdict != ReturnAddress::kSignalReturn});
  return {location, verdict == ReturnAddress::kWithoutCall ? garbage() : location, false};
}

u32 Locator::marker(const Location& location) {
  const auto [entry, is_new] = markers_.try_emplace(location);
  if (is_new) entry->second = numbering_.locations.intern(location);
  return entry->second;
}

u32 Locator::locate_branch_end(const process::ThreadView& thread, u64 address) {
  return intern(thread.find_anywhere(address), {address, thread.mode_of(address)});
}

u32 Locator::intern(const process::Mapping* mapping, const stream::ChainFrame& frame) {
  if (mapping) prepare(*mapping->object);
  if (frame.address == unwind::kCallsLeftOut)
    return marker({.mode = frame.mode, .role = Location::Role::kLeftOut});
  return numbering_.locations.intern(
      Location{mapping ? mapping->object : nullptr,
               mapping ? mapping->offset_of(frame.address) : frame.address,
               options_.wants(need::kRunTimeAddresses) ? frame.address : 0, frame.mode,
               frame.is_return_address});
}

// Inflating a large binary's DWARF is serial, and takes as long as reading all samples.
void Locator::prepare(const symbols::Object& object) {
  if (!object.claim_preparation()) return;
  background_.start(
      [&object, &background = background_, with_dwarf = options_.prepares_debug_info]() noexcept {
        if (with_dwarf && is_remembered(object)) return;
        background.start([&object] { object.prepare_symbols(); });
        if (with_dwarf) object.prepare_debug_info();
      });
}

ReturnAddress judge_return_address(const process::Mapping* mapping, u64 address) {
  if (!mapping || !mapping->executable) return ReturnAddress::kImpossible;
  const symbols::Object& object = *mapping->object;
  if (object.identity().kind != symbols::ObjectIdentity::Kind::kFile || !object.files().binary)
    return ReturnAddress::kPlausible;
  using unwind::kLongestCall;
  const u16 machine = object.files().binary->machine();
  const u64 after = object.address_of(mapping->offset_of(address) - 1) + 1;
  const Bytes code = object.code_at(after - kLongestCall);
  if (code.size() < kLongestCall || unwind::follows_call(machine, code))
    return ReturnAddress::kPlausible;
  if (unwind::is_signal_return(machine, code.subspan(kLongestCall)) ||
      unwind::is_fiber_return(machine, code.subspan(kLongestCall)))
    return ReturnAddress::kSignalReturn;
  const symbols::Symbol* symbol = object.symbol_at(after);
  return symbol && symbol->start == after ? ReturnAddress::kImpossible
                                          : ReturnAddress::kWithoutCall;
}

}  // namespace bt::profile
