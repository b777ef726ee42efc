#include "record/session/live/generated_code.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "binary/isa/instruction.h"
#include "record/session/target/procfs.h"
#include "replay/unwind/object_rules.h"

namespace bt::record {
namespace {

constexpr u64 kLifeOfSites = 2 * kNanosecondsPerSecond;
constexpr u64 kLargestPieceOfDump = 64 << 20;

}  // namespace

void LiveGeneratedCode::advance_to(u64 time) {
  if (time < known_since_ + kLifeOfSites) return;
  known_since_ = time;
  sites_.clear();
  rules_ = {};
  tables_in_use_.clear();
}

unwind::Site LiveGeneratedCode::site_at(u64 address, bool is_return_address,
                                        const std::string& jit_dump) {
  const auto [entry, is_new] = sites_.try_emplace({address, is_return_address});
  if (!is_new) return entry->second;
  if (!jit_dump.empty()) read_new_records(jit_dump);
  window_size_ = 0;
  return entry->second =
             unwind::make_site({machine_, [this](u64 at) { return code_at(at); }, address,
                                is_return_address, unwind::kMostStepsInGeneratedCode},
                               recorded_rule(address - is_return_address), rules_);
}

Bytes LiveGeneratedCode::code_at(u64 address) {
  if (address < window_start_ ||
      address + isa::kLongestInstruction > window_start_ + window_size_) {
    window_start_ = address;
    window_size_ = read_memory(pid_, address, window_).size();
  }
  return Bytes(window_).first(window_size_).subspan(address - window_start_);
}

std::optional<unwind::FrameRule> LiveGeneratedCode::recorded_rule(u64 address) {
  const auto after = functions_.upper_bound(address);
  if (after == functions_.begin()) return std::nullopt;
  const auto& [start, function] = *std::prev(after);
  if (address - start >= function.size) return std::nullopt;
  tables_in_use_.push_back(function.eh_frame);
  return unwind::generated_rule_at(as_bytes(*function.eh_frame), function.size, address - start);
}

void LiveGeneratedCode::read_new_records(const std::string& path) {
  if (!dump_) dump_ = open_regular_file(fmt::format("/proc/{}/root{}", pid_, path));
  if (!dump_) dump_ = open_regular_file(path);
  struct stat status {};
  if (!dump_ || fstat(dump_.get(), &status) != 0 || static_cast<u64>(status.st_size) <= dump_read_)
    return;
  std::vector<u8> piece(std::min(status.st_size - dump_read_, kLargestPieceOfDump));
  piece.resize(std::max<ssize_t>(
      0, pread(dump_.get(), piece.data(), piece.size(), static_cast<off_t>(dump_read_))));
  ByteReader in(piece);
  const u64 start = dump_read_;
  try {
    if (start == 0 && !symbols::jit::Header::open(piece)) return;
    if (start == 0) symbols::jit::Header::read(in);
    while (true) {
      dump_read_ = start + in.offset();
      if (in.done()) return;
      apply(symbols::jit::Record::read(in));
    }
  } catch (const Error&) {
    // Its last record is half written. One that makes no sense is never got past.
    if (dump_read_ == start && piece.size() == kLargestPieceOfDump) dump_read_ = UINT64_MAX;
  }
}

void LiveGeneratedCode::apply(const symbols::jit::Record& record) {
  if (record.type == symbols::jit::Record::kUnwinding)
    next_eh_frame_ = as_text(symbols::jit::read_unwinding(record.body));
  if (record.type != symbols::jit::Record::kLoad) return;
  const auto load = symbols::jit::Load::read(record.body);
  auto first = functions_.lower_bound(load.address);
  if (first != functions_.begin() &&
      load.address - std::prev(first)->first < std::prev(first)->second.size)
    --first;
  while (first != functions_.end() &&
         (first->first < load.address || first->first - load.address < load.code.size()))
    first = functions_.erase(first);
  if (!next_eh_frame_.empty())
    functions_[load.address] = {load.code.size(),
                                std::make_shared<std::string>(std::exchange(next_eh_frame_, {}))};
}

}  // namespace bt::record
