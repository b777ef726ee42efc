#include "analysis/report/label.h"

#include "binary/names/spelling.h"
#include "formats/perfdata/sample.h"

namespace bt::analysis {
namespace {

std::string_view name_of(const Vocabulary& vocabulary, const Label& label) {
  if (label.form == Label::Form::kComm || label.form == Label::Form::kThread)
    return vocabulary.profile.origins[label.name].comm;
  return vocabulary.profile.texts[label.name];
}

std::string plain_text(const Label& label, std::string_view name, std::string_view file) {
  using enum Label::Form;
  switch (label.form) {
    case kNone:
      return "-";
    case kText:
      return std::string(name);
    case kSymbol:
      return std::string{'[', label.level, ']', ' '}.append(name);
    case kSymbolOffset:
      return fmt::format("[{}] {}+{:#x}", label.level, name, label.number);
    case kNoSymbol:
      return fmt::format("[{}] {:#018x}", label.level, label.number);
    case kLine:
      return fmt::format("{}:{}", file, label.number);
    case kNoLine:
      return "??:0";
    case kNameLine:
    case kNameRelativeLine:
      return fmt::format("{} {}:{}", name, file, label.number);
    case kRelativeLine:
      return fmt::format("{}:{}", name, label.number);
    case kBothLines:
      return fmt::format("{}:{} {}:{}", name, label.number >> 32, file,
                         static_cast<u32>(label.number));
    case kNameOffset:
      return fmt::format("{}+{:#x}", name, label.number);
    case kAddress:
      return fmt::format("{:#x}", label.number);
    case kComm:
      return std::string(name);
    case kThread:
      return fmt::format("{:7}:{}", static_cast<i64>(label.number), name);
    case kCpu:
      return fmt::format("{:03}", label.number);
    case kTime:
      return fmt::format("{}.{:06}", label.number / 1'000'000'000, label.number / 1000 % 1'000'000);
    case kNumber:
      return std::to_string(label.number);
    case kFlag:
      return {static_cast<char>(label.number)};
    case kBranchType:
      return std::string(perfdata::BranchFlags{label.number}.type_name());
    case kOther:
      return "[other]";
    case kGap:
      return "?";
    case kNoHistory:
      return "[no history known]";
    case kCallChain:
      return "[call chain]";
  }
  return "";
}

}  // namespace

std::string Vocabulary::text(const Label& label) const {
  const std::string_view name = name_of(*this, label);
  const std::string& file = profile.texts[label.file];
  std::string words = short_names ? plain_text(label, names::shortened_name(name),
                                               label.form == Label::Form::kNameRelativeLine
                                                   ? names::shortened_name(file)
                                                   : file)
                                  : plain_text(label, name, file);
  if (label.inlined) words += " (inlined)";
  return words;
}

std::strong_ordering Vocabulary::compare(const Label& a, const Label& b) const {
  if (a.form != b.form) return a.form <=> b.form;
  if (a.form == Label::Form::kThread && a.number != b.number) return a.number <=> b.number;
  if (a.name != b.name) return name_of(*this, a) <=> name_of(*this, b);
  if (a.file != b.file) return profile.texts[a.file] <=> profile.texts[b.file];
  return std::tie(a.number, a.level, a.inlined, a.is_branch_end) <=>
         std::tie(b.number, b.level, b.inlined, b.is_branch_end);
}

}  // namespace bt::analysis
