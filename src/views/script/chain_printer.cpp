#include "views/script/chain_printer.h"

namespace bt::script {
namespace {

using stream::ChainFrame;
using Role = Speller::Role;

constexpr size_t kUsualSpelling = 192;  // with its text, which follows it

// perf shows a caller that it unwound at the call's last byte, and others after the call.
u64 shown_address(const ChainFrame& frame) {
  return frame.address - (frame.is_return_address && frame.was_unwound);
}

bool are_equal(const ChainFrame& a, const ChainFrame& b) {
  return a.address == b.address && a.mode == b.mode && a.is_return_address == b.is_return_address &&
         a.was_unwound == b.was_unwound;
}

}  // namespace

void ChainPrinter::begin_page() {
  for (PrintedChain& chain : recent_) chain.frames.clear();
}

const Spelling& ChainPrinter::spell(const process::ThreadView& thread, const ChainFrame& frame,
                                    Fields fields) {
  const u64 address = shown_address(frame);
  const Role role =
      frame.is_return_address && !frame.was_unwound ? Role::kReturnAddress : Role::kFrame;
  return *spellings_.get(
      thread, address, Speller::variant_of(fields, frame.mode, role),
      [&] { return thread.find(frame.address - frame.is_return_address, frame.mode); },
      [&](const process::Mapping* mapping) {
        return &speller_.spell(mapping, address, fields, role);
      });
}

void ChainPrinter::print_first(const process::ThreadView& thread, const ChainFrame& frame,
                               size_t hidden, Fields fields, TextBuffer& out) {
  const std::span<const std::string_view> texts = spell(thread, frame, fields).frames;
  for (const std::string_view text : texts.subspan(std::min(hidden, texts.size() - 1)))
    (out << '\t').wide_hex(shown_address(frame)) << text;
}

void ChainPrinter::print(const process::ThreadView& thread, i32 tid,
                         std::span<const ChainFrame> frames, Fields fields, TextBuffer& out) {
  PrintedChain& last = recent_[static_cast<u32>(tid) % recent_.size()];
  const std::tuple circumstances(thread.user.version(), thread.kernel.version(), fields);
  if (std::exchange(last.circumstances, circumstances) != circumstances) last.frames.clear();
  size_t common = 0;
  while (common < std::min(frames.size(), last.frames.size()) &&
         are_equal(frames.rbegin()[common], last.frames[common].frame))
    ++common;
  const size_t common_size = common ? last.frames[common - 1].to_end : 0;
  const std::span<const ChainFrame> fresh = frames.first(frames.size() - common);
  last.frames.resize(frames.size());

  // In three passes, so that the misses of the processor's cache overlap.
  for (const ChainFrame& frame : fresh) expect(shown_address(frame));
  new_frames_.clear();
  for (const ChainFrame& frame : fresh) {
    const char* spelling =
        reinterpret_cast<const char*>(new_frames_.emplace_back(&spell(thread, frame, fields)));
    for (size_t at = 0; at < kUsualSpelling; at += kCacheLine) prefetch(spelling + at);
  }
  for (size_t i = 0; i < fresh.size(); ++i) {
    last.frames.rbegin()[i] = {fresh[i], out.size()};
    for (const std::string_view text : new_frames_[i]->frames)
      (out << '\t').wide_hex(shown_address(fresh[i])) << text;
  }
  if (common_size) out.repeat_part(last.end - common_size, common_size);
  last.end = out.size();
  for (PrintedFrame& printed : std::span(last.frames).subspan(common))
    printed.to_end = last.end - printed.to_end;
}

}  // namespace bt::script
