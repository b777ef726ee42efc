#include "record/x86/branch_stacks/sample_completer.h"

#include <algorithm>

#include "record/session/kernel/ring_buffer.h"

namespace bt::record {
namespace {

using perfdata::Record;
using perfdata::RecordType;
using perfdata::Sample;
namespace field = perfdata::field;

constexpr size_t kMostPaths = 600;
// Of those that pass an instruction, where none has a whole history that fits the sample's stack.
constexpr int kPathsToTry = 40;
// In the order of the kernel's asm/perf_regs.h, where the instruction pointer is next.
constexpr GeneralRegister kRegistersToCompare[] = {kRax, kRbx, kRcx, kRdx, kRsi, kRdi, kRbp, kRsp};
constexpr u32 kStackToCompare = 2048;
// A record's size has 16 bits.
constexpr size_t kLargestRecord = 65528;
constexpr size_t kRoomForCountsAndChain = 16 << 10;

}  // namespace

void SampleCompleter::prepare(perfdata::Attr& event, const BranchSelection& selection) {
  const size_t room =
      kLargestRecord - kRoomForCountsAndChain - selection.depth * sizeof(perfdata::Branch);
  event.sample_stack_user = event.samples(field::kStackUser)
                                ? std::min<size_t>(event.sample_stack_user, room)
                                : kStackToCompare;
  event.sample_regs_user |= (2 << std::size(kRegistersToCompare)) - 1;
  event.sample_type |= field::kRegsUser | field::kStackUser;
}

// NOLINTNEXTLINE(bugprone-random-generator-seed): it only spreads choices evenly
SampleCompleter::SampleCompleter(const perfdata::Attr& opened, bool keeps_stack,
                                 const BranchSelection& selection)
    : keeps_stack_(keeps_stack), selection_(selection) {
  header_.add_event(opened, {});
}

// While the output is blocked, paths are dropped as samples are.
void SampleCompleter::add(KnownPath path) {
  const std::scoped_lock lock(mutex_);
  if (new_paths_.size() < kMostPaths) new_paths_.push_back(std::move(path));
}

Bytes SampleCompleter::complete(Bytes records) {
  take_new_paths();
  for_each_record(records, header_, [&](const Record& record) { note_change(record); });
  out_.clear();
  for_each_record(records, header_, [&](const Record& record) {
    if (record.type() == RecordType::kSample) return write_sample(record);
    out_.append(record.bytes());
  });
  forget_old();
  return out_.bytes();
}

void SampleCompleter::take_new_paths() {
  const std::scoped_lock lock(mutex_);
  for (KnownPath& path : std::exchange(new_paths_, {})) {
    owners_.push_back(path.process());
    processes_[path.process()].paths.push_back(std::move(path));
  }
}

void SampleCompleter::note_change(const Record& record) {
  const auto note = [&](pid_t process, u64 start = 0, u64 end = ~u64{0}) {
    if (const auto found = processes_.find(process); found != processes_.end())
      found->second.changes.push_back({perfdata::SampleIdentity::parse(record).time, start, end});
  };
  if (record.type() == RecordType::kMmap2) {
    const auto mapping = perfdata::MmapRecord::parse(record);
    if (mapping.executable) note(mapping.pid, mapping.start, mapping.start + mapping.length);
  } else if (record.type() == RecordType::kComm && record.misc & perfdata::misc::kCommExec) {
    note(perfdata::CommRecord::parse(record).pid);
  } else if (record.type() == RecordType::kFork) {
    const auto fork = perfdata::TaskRecord::parse(record);
    if (fork.pid != fork.parent_pid) note(fork.pid);  // its id may have been another's
  }
}

// Later samples are newer than every change so far, so a path that one touches is of no more use.
void SampleCompleter::forget_old() {
  for (; owners_.size() > kMostPaths; owners_.pop_front()) {
    const auto owner = processes_.find(owners_.front());
    owner->second.paths.pop_front();
    if (owner->second.paths.empty()) processes_.erase(owner);
  }
  for (auto& [id, process] : processes_) {
    for (KnownPath& path : process.paths)
      if (!has_same_code(process, path, ~u64{0})) path.clear();
    process.changes.clear();
    const u64 oldest = process.paths.front().time();
    absl::erase_if(process.counted_until, [&](const auto& entry) { return entry.second < oldest; });
  }
}

bool SampleCompleter::has_same_code(const Process& process, const KnownPath& path, u64 time) {
  const u64 first = std::min(path.time(), time);
  const u64 last = std::max(path.time(), time);
  return std::ranges::none_of(process.changes, [&](const CodeChange& change) {
    return first <= change.time && change.time <= last && path.touches(change.start, change.end);
  });
}

// The thread is still, or again, exactly where one of its paths starts.
bool SampleCompleter::is_in_stop(const Process& process, const Sample& sample) {
  constexpr u64 kLongestStop = 20'000'000;
  const auto is_same = [&](const CpuRegisters& first) {
    unsigned number = 0;
    for (const GeneralRegister name : kRegistersToCompare)
      if (sample.user_registers.get(number++) != first.general[name]) return false;
    return sample.user_registers.get(number) == first.ip;
  };
  for (auto path = std::ranges::lower_bound(process.paths, sample.time - kLongestStop, {},
                                            &KnownPath::time);
       path != process.paths.end() && path->time() < sample.time + kLongestStop; ++path)
    if (path->thread() == sample.tid && is_same(path->first_registers())) return true;
  return false;
}

void SampleCompleter::find_history(const Process& process, const Sample& sample) {
  const auto& paths = process.paths;
  auto later = std::ranges::lower_bound(paths, sample.time, {}, &KnownPath::time);
  auto earlier = later;  // just past the next to try
  for (int tried = 0; tried < kPathsToTry && history_.size() < selection_.depth;) {
    if (earlier == paths.begin() && later == paths.end()) return;
    const bool goes_back =
        later == paths.end() || (earlier != paths.begin() &&
                                 sample.time - earlier[-1].time() < later->time() - sample.time);
    const KnownPath& path = goes_back ? *--earlier : *later++;
    if (path.touches(sample.ip, sample.ip + 1) && has_same_code(process, path, sample.time))
      tried += path.find_history(sample.ip, sample.user_stack, selection_, random_, history_);
  }
}

const KnownPath* SampleCompleter::take_uncounted(Process& process, const Sample& sample) {
  u64& counted_until = process.counted_until[sample.tid];
  for (auto path = std::ranges::upper_bound(process.paths, counted_until, {}, &KnownPath::time);
       path != process.paths.end() && path->time() <= sample.time; ++path) {
    if (path->thread() != sample.tid) continue;
    counted_until = path->time();
    if (has_same_code(process, *path, sample.time)) return &*path;
  }
  return nullptr;
}

// llvm-profgen takes a whole file for one with call chains if, in perf's text, the first branch
// stack follows a sample that has none. A mapping's line between them prevents that, so this tells
// of the page at 0, which nothing can touch.
void SampleCompleter::mark_first_history(Process& process, const Sample& sample) {
  const perfdata::Attr& attr = header_.events[0].attr;
  if (sample.time >= process.first_history || attr.samples(field::kCallchain)) return;
  process.first_history = sample.time;
  const auto pid = static_cast<u32>(sample.pid);
  perfdata::RecordBuilder(attr, out_)
      .mmap2({pid, pid, sample.time - 1, sample.id}, {.size = kPageSize, .path = "//anon"});
}

// The raw data and the branches go between the call chain and the registers.
void SampleCompleter::write_sample(const Record& record) {
  const Sample sample = Sample::parse(record);
  const u64 fields = record.event->attr.sample_type;
  const size_t words = std::popcount(fields & (field::kIp | field::kTid | field::kTime |
                                               field::kId | field::kPeriod | field::kCallchain)) +
                       sample.call_chain.size();
  ByteReader body = record.body();
  const Bytes head = body.bytes(8 * words);
  const Bytes tail = keeps_stack_ ? body.rest() : Bytes();

  history_.clear();
  const auto process = processes_.find(sample.pid);
  const bool is_in_user_code = record.cpu_mode() == perfdata::CpuMode::kUser;
  if (process != processes_.end() && !is_in_user_code && is_in_stop(process->second, sample))
    return;
  if (process != processes_.end() && is_in_user_code) find_history(process->second, sample);
  user_samples_ += is_in_user_code;
  samples_with_history_ += !history_.empty();
  if (!history_.empty()) mark_first_history(process->second, sample);

  constexpr size_t kFraming = 32;
  const size_t used = head.size() + tail.size() + kFraming;
  const size_t room = kLargestRecord - std::min(kLargestRecord, used);
  history_.resize(std::min(history_.size(), room / sizeof history_[0]));
  std::vector<u8> raw;
  if (process != processes_.end())
    if (const KnownPath* path = take_uncounted(process->second, sample))
      raw = path->encode_counts(selection_, room - history_.size() * sizeof history_[0], random_);
  raw.resize((raw.size() + 3) / 8 * 8 + 4);

  out_.begin_record(RecordType::kSample, record.misc).append(head);
  out_.put<u32>(raw.size()).append(raw).put<u64>(history_.size());
  for (const perfdata::Branch& branch : history_)
    out_.put<u64>(branch.from).put<u64>(branch.to).put<u64>(branch.flags.bits);
  out_.append(tail).end_record();
}

}  // namespace bt::record
