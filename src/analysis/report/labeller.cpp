#include "analysis/report/labeller.h"

#include "binary/symbols/object.h"

namespace bt::analysis {
namespace {

using Form = Label::Form;
using profile::Frame;

char level_of(perfdata::CpuMode mode) {
  constexpr std::string_view kLevels = "?k.Hgu??";
  return kLevels[static_cast<size_t>(mode)];
}

Label number(Form form, u64 value) { return {.form = form, .number = value}; }

Label letter(u8 character) { return number(Form::kFlag, character); }

}  // namespace

Label Labeller::line_of(const Frame& frame) const {
  if (options_.numbering == LineNumbering::kAbsolute || !frame.line_owner)
    return {.form = Form::kLine, .file = file_of(frame), .number = frame.line};
  if (options_.numbering == LineNumbering::kRelative)
    return {
        .form = Form::kRelativeLine, .name = frame.line_owner->label, .number = frame.line_offset};
  return {.form = Form::kBothLines,
          .name = frame.line_owner->name,
          .file = file_of(frame),
          .number = u64{frame.line_offset} << 32 | frame.line};
}

u32 Labeller::symbol_of(const Frame& frame) const {
  const Frame& outermost = profile_.frames_at(frame.location).back();
  const profile::TextId symbol = profile_.places[frame.location].symbol;
  return symbol == outermost.name() ? outermost.label(options_.is_beside_binary) : symbol;
}

Label Labeller::without_line(const Frame& frame) const {
  const profile::Place& place = profile_.places[frame.location];
  if (place.symbol && !frame.inlined)
    return {.form = Form::kNameOffset, .name = symbol_of(frame), .number = place.symbol_offset};
  // An offset counts from a symbol, which an inlined function does not have.
  if (frame.function) return {.form = Form::kText, .name = frame.label()};
  const symbols::Object* object = profile_.locations[frame.location].object;
  if (!object || object->identity().is_placed_by_address())
    return number(Form::kAddress, place.address);
  return {.form = Form::kNameOffset, .name = place.object, .number = place.address};
}

Label Labeller::cell(Field field, const Frame& frame) const {
  const profile::Location& location = profile_.locations[frame.location];
  const profile::Place& place = profile_.places[frame.location];
  const char level = level_of(location.mode);
  const Label no_symbol{.form = Form::kNoSymbol, .level = level, .number = place.address};
  if (location.role != profile::Location::Role::kCode && field != Field::kDso &&
      field != Field::kSymbol)
    return {.form = Form::kText, .name = frame.label()};
  switch (field) {
    case Field::kDso:
      return {.form = Form::kText, .name = place.object};
    case Field::kSymbol:
      return frame.function ? Label{.form = Form::kSymbol,
                                    .level = level,
                                    .name = frame.label(options_.is_beside_binary)}
                            : no_symbol;
    case Field::kSymbolOffset:
      if (!place.symbol) return no_symbol;
      return {.form = Form::kSymbolOffset,
              .level = level,
              .name = symbol_of(frame),
              .number = place.symbol_offset};
    case Field::kSourceLine:
      if (frame.line) return line_of(frame);
      if (!place.symbol) return {.form = Form::kNoLine};
      return {.form = Form::kNameOffset, .name = symbol_of(frame), .number = place.symbol_offset};
    case Field::kSourceFile:
      return frame.file ? Label{.form = Form::kText, .name = file_of(frame)} : Label();
    case Field::kAddress:
      return number(Form::kAddress, place.address);
    default:
      return number(Form::kAddress, location.run_time_address);
  }
}

Label Labeller::cell(Field field, const profile::Context& context) {
  switch (field) {
    case Field::kComm:
      return {.form = Form::kComm, .name = context.comm};
    case Field::kCpu:
      return context.cpu < 0 ? Label() : number(Form::kCpu, context.cpu);
    case Field::kTime:
      return number(Form::kTime, context.time);
    default:  // perf's "pid" is the thread
      return {.form = Form::kThread,
              .name = context.comm,
              .number = static_cast<u64>(i64{field == Field::kTgid ? context.pid : context.tid})};
  }
}

Label Labeller::cell(Field field, perfdata::BranchFlags flags) {
  constexpr u64 kTypeBits = u64{15} << 20 | u64{15} << 26;
  const bool has_flags = flags.predicted() || flags.mispredicted();
  switch (field) {
    case Field::kMispredict:
      return has_flags ? letter(flags.mispredicted() ? 'Y' : 'N') : Label();
    case Field::kAbort:
      return has_flags || flags.aborted() ? letter(flags.aborted() ? 'A' : '.') : Label();
    case Field::kInTransaction:
      return has_flags || flags.in_transaction() ? letter(flags.in_transaction() ? 'T' : '.')
                                                 : Label();
    case Field::kCycles:
      return flags.cycles() ? number(Form::kNumber, flags.cycles()) : Label();
    default:
      return flags.type_name().empty() ? Label()
                                       : number(Form::kBranchType, flags.bits & kTypeBits);
  }
}

Label Labeller::chain_node(const Frame& frame, bool with_line) const {
  Label label{.form = Form::kText, .name = frame.label()};
  if (frame.function && with_line && frame.line) {
    label = line_of(frame);
    // Without inlined frames, the line can be another function's than the frame's.
    const bool is_own_line = frame.line_owner == frame.function;
    if (label.form == Form::kRelativeLine && !is_own_line)
      label = {.form = Form::kNameRelativeLine,
               .name = frame.label(),
               .file = label.name,
               .number = label.number};
    else if (label.form == Form::kLine || !is_own_line)
      label = {.form = Form::kNameLine,
               .name = options_.is_uniform ? frame.label() : frame.name(),
               .file = file_of(frame),
               .number = frame.line};
  } else if (!frame.function || with_line) {
    label = without_line(frame);
  }
  label.inlined = frame.inlined;
  return label;
}

}  // namespace bt::analysis
