#pragma once

#include "analysis/annotate/disassembly.h"
#include "analysis/line_numbering.h"
#include "views/text/arrow_gutter.h"

// An annotation laid out in rows, for `annotate` and for the terminal UI.
namespace bt::text {

struct AnnotationStyle {
  std::string event;
  profile::Weight total;  // of the event
  bool local = false;     // percentages are of the function, not of the event
  bool by_samples = false;
  bool children = false;
  bool shows_samples = false;
  bool shows_period = false;
  bool software_branches = false;
  std::string cycles_note;  // if set, each line has its executions, cycles and IPC
  analysis::LineNumbering numbering = analysis::LineNumbering::kAbsolute;
  isa::Syntax syntax = isa::Syntax::kAtt;
  Appearance appearance;
};

class AnnotationSheet {
 public:
  // What a row shows: at most one of these.
  struct Subject {
    const analysis::AnnotatedLine* line = nullptr;
    const analysis::AnnotatedFunction* inlined = nullptr;
    const analysis::CodeLine* instruction = nullptr;
  };
  struct Row {
    Subject subject;
    u64 period = 0;
    size_t depth = 0;  // of inlining
    StyledLine figures;
    StyledLine text;
    std::optional<size_t> arrow;   // that starts here
    std::optional<size_t> target;  // its row
  };
  using IsOpen = std::function<bool(const analysis::AnnotatedLine&, size_t depth)>;

  // The function's text. What is inlined at a line shows if `is_open` says so.
  AnnotationSheet(const analysis::Annotation& annotation, const AnnotationStyle& style,
                  const IsOpen& is_open);
  // Its instructions, between the lines that they come from.
  AnnotationSheet(const analysis::Annotation& annotation, const AnnotationStyle& style,
                  std::span<const analysis::CodeLine> code);

  // The function and its cost, its file, and what is wrong with the files that are shown.
  const std::vector<StyledLine>& heading() const { return heading_; }
  const StyledLine& column_names() const { return column_names_; }
  const std::vector<Row>& rows() const { return rows_; }
  StyledLine line(size_t row, std::optional<size_t> bright_arrow = std::nullopt) const;

 private:
  void add_heading();
  void note_problem(const source::File* file);
  double percent(const profile::Weight& weight) const;
  StyledLine figures(const profile::Weight& total, const profile::Weight& children,
                     const profile::Effort& effort = {}) const;
  std::string number_text(u32 line, u32 first_line) const;
  StyledLine margin(size_t depth) const;
  void add_lines(const analysis::AnnotatedFunction& function, size_t depth, const IsOpen& is_open);
  void add_inlined(const analysis::AnnotatedFunction& function, size_t depth,
                   const IsOpen& is_open);
  void add_origins(std::span<const analysis::CodeOrigin> before,
                   std::span<const analysis::CodeOrigin> now);
  void add_arrows();

  const analysis::Annotation& annotation_;
  AnnotationStyle style_;
  bool shows_code_ =
      false;  // a sample names the instruction after the slow one, so none has cycles
  std::vector<StyledLine> heading_;
  StyledLine column_names_;
  std::vector<Row> rows_;
  std::optional<ArrowGutter> gutter_;
  std::vector<const source::File*> noted_;
};

// Such as "jnz 0x1204", with what it refers to.
StyledLine instruction_text(const analysis::CodeLine& instruction, const Appearance& appearance);

}  // namespace bt::text
