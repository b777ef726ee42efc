// Intel PT records only what the code cannot tell: a bit for each conditional branch, and the
// target of each indirect one. So decoding walks the program's code, and asks the trace at each
// such branch. libipt parses the packets and answers; the walk is done here, a cached block at a
// time, where libipt's own would decode each instruction each time.
//
// A trace is cut at its synchronization points into segments, which decode in parallel. Each starts
// with an address and an empty stack of calls, and is walked up to the next one's first address, so
// that no instruction counts twice or not at all. A return to where its call was made takes just a
// bit, which is why `returns_` must mirror the processor's stack.
//
// A branch is reported only if packets and code agree. Where they do not, or either is missing, the
// decoder reports a gap with its cause, and takes up again at the next address that a packet gives.
#include <intel-pt.h>

#include <memory>

#include "replay/trace/pt/pt_segments.h"

namespace bt::trace {
namespace {

using isa::Transfer;
using Cause = Branch::Cause;
using QueryDecoder = std::unique_ptr<pt_query_decoder, void (*)(pt_query_decoder*)>;

// More blocks than this without a packet must be a loop that the real code did not have.
constexpr unsigned kMostSilentBlocks = 100'000;

QueryDecoder make_decoder(const PtSegments::Processor& processor, Bytes packets) {
  pt_config config;
  pt_config_init(&config);
  config.begin = const_cast<u8*>(packets.data());
  config.end = config.begin + packets.size();
  if (processor.family) {
    config.cpu = {pcv_intel, processor.family, processor.model, processor.stepping};
    pt_cpu_errata(&config.errata, &config.cpu);
  }
  config.mtc_freq = processor.mtc_frequency;
  config.nom_freq = processor.nominal_ratio;
  config.cpuid_0x15_ebx = processor.tsc_to_crystal_numerator;
  config.cpuid_0x15_eax = processor.tsc_to_crystal_denominator;
  QueryDecoder decoder(pt_qry_alloc_decoder(&config), pt_qry_free_decoder);
  if (!decoder) throw std::bad_alloc();
  return decoder;
}

class SegmentDecoder {
 public:
  SegmentDecoder(const PtSegments& trace, const PtSegment& segment, Bytes packets,
                 BlockCache& blocks, Path& path)
      : trace_(trace),
        segment_(segment),
        packets_(packets),
        query_(make_decoder(trace.processor(), packets)),
        blocks_(blocks),
        path_(path),
        context_(segment.context),
        has_clock_(trace.has_clock()) {}

  // Without libipt, as far as that goes. False, with a path of no use, if it does not.
  bool run_plainly(PlainDecoder& plain) {
    const u64 start = synchronize();
    if (status_ < 0 || !segment_.header_size || segment_.header_size > packets_.size())
      return false;
    // The translator's synchronization points have no news but their address.
    if (!trace_.made_in_software()) {
      while (status_ >= 0 && (status_ & pts_event_pending)) take_event();
      if (status_ != 0 || ip_ != start || state_ != State::kRunning) return false;
    }
    PlainPackets packets(packets_.subspan(segment_.header_size), ip_);
    while (!packets.done())
      if (!(state_ == State::kRunning ? follow_plainly(packets, plain) : resume_plainly(packets)))
        return false;
    status_ = pts_eos;
    finish();
    return true;
  }

  void run() {
    synchronize();
    while (status_ >= 0 && (status_ & (pts_event_pending | pts_eos)) != pts_eos) {
      if (status_ & pts_event_pending)
        take_event();
      else if (state_ == State::kRunning)
        follow_packets();
      else
        skip_packet();
    }
    finish();
  }

 private:
  enum class State { kOff, kRunning, kLost };

  u64 synchronize() {
    u64 start = 0;
    status_ = pt_qry_sync_set(query_.get(), &start, 0);
    if (status_ >= 0 && !(status_ & pts_ip_suppressed)) ip_ = start;
    state_ = ip_ ? State::kRunning : State::kOff;
    begin_stretch();
    return start;
  }
  void finish() {
    if (status_ < 0 && status_ != -pte_eos) lose_track(Gap::Code::kBadPacket);
    if (segment_.lossy) lose_track(Gap::Code::kLost);
    if (state_ != State::kRunning || segment_.next.empty()) return;
    // The packets can end while a branch waits for one only if they are of another kind.
    status_ == -pte_eos ? lose_track(Gap::Code::kMismatch) : walk_to_next_segment();
  }

  // Up to the end, or into a system call as the translator writes it.
  bool follow_plainly(PlainPackets& packets, PlainDecoder& plain) {
    const std::optional<Position> end = plain.follow(packets, ip_, blocks_, path_);
    if (!end) return false;
    ip_ = end->address;
    instructions_ = end->instructions;
    passed_ = end->passed;
    if (path_.folds()) path_.begin_stretch(context_, end->start);
    if (packets.done()) return true;
    const u64 counter = packets.take_time();
    if (!trace_.made_in_software() || !counter || !packets.take_stop()) return false;
    walk_to_end(0);
    set_end_time(counter);
    return true;
  }
  bool resume_plainly(PlainPackets& packets) {
    packets.take_time();
    const u64 address = packets.take_address(PlainPackets::kEnable);
    if (!address) return false;
    if (packets.last_time()) set_time(packets.last_time());
    begin_at(address);
    return true;
  }

  void begin_stretch() {
    context_.mode = mode_;
    blocks_.look_at(context_);
    path_.begin_stretch(context_, state_ == State::kRunning ? ip_ : 0);
  }
  // The translator gives the time right before a system call. Any other is an earlier one.
  void set_end_time(u64 counter) {
    if (const u64 time = trace_.context_at(segment_, counter).time; time > context_.time)
      path_.set_end_time(time);
  }
  void set_time(u64 counter) {
    counter_ = counter;
    const u64 earlier = context_.time;
    context_ = trace_.context_at(segment_, counter);
    context_.time = std::max(context_.time, earlier);
    context_.mode = mode_;
  }
  void lose_track(Gap::Code code) {
    path_.add_gap({code, ip_});
    state_ = State::kLost;
    returns_.clear();
    begin_stretch();
  }
  void begin_at(u64 address) {
    state_ = State::kOff;
    mode_ = next_mode_;
    missing_ = 0;
    begin_stretch();
    path_.add({.to = address, .cause = Cause::kBegin});
    state_ = State::kRunning;
    ip_ = address;
    instructions_ = passed_ = 0;
  }

  // The block at ip_, or null with the gap reported.
  Block* enter_block(unsigned& silent) {
    Block& block = blocks_.at(ip_, *guess_);
    if (block.instructions && ++silent < kMostSilentBlocks) [[likely]] {
      instructions_ += block.instructions;
      return &block;
    }
    missing_ = block.instructions ? 0 : ip_;
    missing_thread_ = context_.tid;
    lose_track(block.instructions ? Gap::Code::kEndlessLoop : Gap::Code::kNoCode);
    return nullptr;
  }
  void fall_through(Block& block) {
    passed_ += block.transfer == Transfer::kConditional;
    ip_ = block.end();
    guess_ = &block.following;
  }
  void take(Block& block, u64 to, bool ends = false) {
    path_.add({block.last, to, std::exchange(instructions_, 0),
               at_most_255(std::exchange(passed_, 0)), block.last_length, block.transfer,
               Cause::kInstruction, ends});
    ip_ = to;
    guess_ = &block.taken;
  }
  // False if the trace has to say where the block leads.
  bool pass_silently(Block& block) {
    if (block.transfer == Transfer::kNone) {
      fall_through(block);
    } else if (block.transfer == Transfer::kJump || block.transfer == Transfer::kCall) {
      // A call of the next instruction only reads its address.
      if (block.transfer == Transfer::kCall && block.target != block.end())
        returns_.emplace_back(&block);
      take(block, block.target);
    } else {
      return false;
    }
    return true;
  }
  void mismatch_at(const Block& block) {
    ip_ = block.last;
    status_ = 0;
    lose_track(Gap::Code::kMismatch);
  }

  // Until an event or the end is next.
  void follow_packets() {
    for (unsigned silent = 0; status_ == 0 && state_ == State::kRunning;) {
      Block* block = enter_block(silent);
      if (!block || pass_silently(*block)) continue;
      silent = 0;
      if (block->transfer != Transfer::kConditional && block->transfer != Transfer::kReturn) {
        follow_indirect(*block);
        continue;
      }
      int taken = 0;
      status_ = pt_qry_cond_branch(query_.get(), &taken);
      if (status_ < 0) {
        if (status_ != -pte_bad_query) return;
        block->transfer == Transfer::kReturn ? follow_indirect(*block) : mismatch_at(*block);
      } else if (block->transfer == Transfer::kConditional) {
        taken ? take(*block, block->target) : fall_through(*block);
        if (taken && has_clock_) follow_clock();
      } else {
        follow_expected_return(*block, taken);
      }
    }
  }

  void follow_expected_return(Block& block, bool taken) {
    if (!taken || returns_.empty()) {
      ip_ = block.last;
      return lose_track(Gap::Code::kMismatch);
    }
    const Return expected = returns_.back();
    returns_.pop_back();
    take(block, expected.address);
    guess_ = &expected.call->following;
  }

  void follow_indirect(Block& block) {
    u64 to = 0;
    status_ = pt_qry_indirect_branch(query_.get(), &to);
    if (status_ == -pte_bad_query) return mismatch_at(block);
    if (status_ < 0) return;
    if (status_ & pts_ip_suppressed) {
      status_ &= ~pts_ip_suppressed;
      return lose_track(Gap::Code::kBadPacket);
    }
    if (block.transfer == Transfer::kIndirectCall) returns_.emplace_back(&block);
    if (block.transfer == Transfer::kReturn && !returns_.empty()) returns_.pop_back();
    take(block, to);
    guess_ = &blocks_.guess_for(to);
    if (!trace_.made_in_software()) follow_clock();
  }

  // Hardware gives the time all along, and in the kernel, threads change without a stop.
  void follow_clock() {
    if (!read_clock() && mode_ == next_mode_) return;
    mode_ = next_mode_;
    begin_stretch();
  }
  // Whether it has moved.
  bool read_clock() {
    u64 counter = 0;
    if (pt_qry_time(query_.get(), &counter, nullptr, nullptr) < 0 || counter == counter_)
      return false;
    set_time(counter);
    return true;
  }

  void skip_packet() {
    int taken = 0;
    u64 to = 0;
    status_ = pt_qry_cond_branch(query_.get(), &taken);
    if (status_ != -pte_bad_query) return;
    status_ = pt_qry_indirect_branch(query_.get(), &to);
    if (status_ < 0) return;
    if (!(status_ & pts_ip_suppressed)) {
      if (!trace_.made_in_software()) read_clock();
      resume_at(to);
    }
    status_ &= ~pts_ip_suppressed;
  }

  // One gap stands for a thread's whole stay in a mapping whose code is missing.
  void resume_at(u64 address) {
    blocks_.look_at(context_);
    const bool stays = state_ == State::kLost && missing_ && missing_thread_ == context_.tid &&
                       !blocks_.at(address).instructions &&
                       blocks_.in_one_mapping(missing_, address);
    if (!stays) begin_at(address);
  }

  // Through code that needs no packet, up to but not into the instruction at `address`.
  bool walk_to(u64 address) {
    for (unsigned silent = 0; state_ == State::kRunning && ip_ != address;) {
      Block* block = enter_block(silent);
      if (!block) break;
      if (const auto before = BlockCache::instructions_before(*block, address)) {
        instructions_ -= block->instructions - *before;
        ip_ = address;
      } else if (!pass_silently(*block)) {
        ip_ = block->last;
        lose_track(Gap::Code::kMismatch);
      }
    }
    return state_ == State::kRunning;
  }

  void walk_to_next_segment() {
    const QueryDecoder next = make_decoder(trace_.processor(), segment_.next);
    u64 address = 0;
    const int status = pt_qry_sync_set(next.get(), &address, 0);
    if (status < 0) return;  // it reports that itself
    if (status & pts_ip_suppressed) return lose_track(Gap::Code::kMismatch);
    if (walk_to(address)) path_.add_instructions(instructions_);
  }

  // Tracing stops at the next branch that needs a packet, or that leads to `to`.
  void walk_to_end(u64 to) {
    for (unsigned silent = 0; state_ == State::kRunning;) {
      Block* block = enter_block(silent);
      if (!block || ((!to || block->target != to) && pass_silently(*block))) continue;
      take(*block, to, true);
      break;
    }
    state_ = State::kOff;
  }

  void take_asynchronous(u64 from, u64 to, bool ends) {
    if (!walk_to(from)) {
      if (ends) state_ = State::kOff;
      if (!ends) resume_at(to);
      return;
    }
    // The translator writes direct branches in this form where they could not else be counted.
    if (Block& block = blocks_.at(from);
        trace_.made_in_software() && !ends && block.instructions == 1) {
      ++instructions_;
      return take(block, to);
    }
    path_.add({.from = from,
               .to = to,
               .instructions = std::exchange(instructions_, 0),
               .passed = at_most_255(std::exchange(passed_, 0)),
               .cause = Cause::kAsynchronous,
               .ends = ends});
    ip_ = to;
    if (ends) state_ = State::kOff;
  }

  void take_event() {
    pt_event event{};
    status_ = pt_qry_event(query_.get(), &event, sizeof event);
    if (status_ < 0) return;
    const auto known = [&](u64 address) { return event.ip_suppressed ? 0 : address; };
    switch (event.type) {
      case ptev_enabled:
        if (event.has_tsc) set_time(event.tsc);
        return begin_at(event.variant.enabled.ip);
      case ptev_disabled:
        walk_to_end(known(event.variant.disabled.ip));
        if (trace_.made_in_software() && event.has_tsc) set_end_time(event.tsc);
        return;
      case ptev_async_disabled:
        return take_asynchronous(event.variant.async_disabled.at,
                                 known(event.variant.async_disabled.ip), true);
      case ptev_async_branch:
        if (state_ != State::kRunning && event.has_tsc) set_time(event.tsc);
        return take_asynchronous(event.variant.async_branch.from,
                                 known(event.variant.async_branch.to), event.ip_suppressed);
      case ptev_overflow:
        lose_track(Gap::Code::kOverflow);
        if (event.has_tsc) set_time(event.tsc);
        if (!event.ip_suppressed) begin_at(event.variant.overflow.ip);
        return;
      case ptev_exec_mode:
        next_mode_ =
            event.variant.exec_mode.mode == ptem_32bit ? isa::Mode::kX86_32 : isa::Mode::kX86_64;
        if (mode_ != next_mode_ && (event.status_update || ip_ == event.variant.exec_mode.ip)) {
          mode_ = next_mode_;
          begin_stretch();
        }
        return;
      default:
        return;
    }
  }

  struct Return {
    explicit Return(Block* block) : address(block->end()), call(block) {}
    u64 address;
    Block* call;
  };

  const PtSegments& trace_;
  const PtSegment& segment_;
  Bytes packets_;
  QueryDecoder query_;
  BlockCache& blocks_;
  Path& path_;
  Context context_;
  const bool has_clock_;
  int status_ = 0;
  State state_ = State::kOff;
  isa::Mode mode_ = isa::Mode::kX86_64;
  isa::Mode next_mode_ = isa::Mode::kX86_64;
  u64 counter_ = 0;
  u64 ip_ = 0;
  u64 missing_ = 0;  // where the code was missing that it is lost in
  i32 missing_thread_ = 0;
  u32 instructions_ = 0;  // these two since the last branch
  u32 passed_ = 0;
  Block* no_guess_ = nullptr;
  Block** guess_ = &no_guess_;
  std::vector<Return> returns_;
};

}  // namespace

void decode_segment(const PtSegments& trace, const PtSegment& segment, BlockCache& blocks,
                    PlainDecoder& plain, Path& path) {
  std::vector<u8> joined;
  if (segment.parts.size() > 1)
    for (const Bytes part : segment.parts) joined.insert(joined.end(), part.begin(), part.end());
  const Bytes packets = joined.empty() ? segment.parts[0] : joined;
  if (SegmentDecoder(trace, segment, packets, blocks, path).run_plainly(plain)) return;
  path.clear(path.folds());
  SegmentDecoder(trace, segment, packets, blocks, path).run();
}

}  // namespace bt::trace
