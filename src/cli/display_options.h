#pragma once

#include <sys/types.h>

#include "analysis/line_numbering.h"
#include "base/file.h"
#include "binary/isa/disassembler.h"
#include "cli/options.h"
#include "views/text/styled_line.h"

namespace bt::cli {

// How text is shown. The defaults for a terminal are for reading; elsewhere they are for programs.
class DisplayOptions {
 public:
  void declare(OptionTable& options);
  // Just --full-names.
  void declare_names(OptionTable& options);

  text::Appearance appearance() const;
  bool wants_pager() const;
  // For what is read by people wherever it goes.
  bool may_shorten_names() const { return !full_names_.value_or(false); }

 private:
  std::optional<bool> colour_;
  std::optional<bool> full_names_;
  bool pager_ = true;
};

// Whether standard output is a terminal that can do more than print lines.
bool is_on_terminal();

void declare_line_numbers(OptionTable& options, std::string_view default_name,
                          std::function<void(analysis::LineNumbering)> set);
void declare_syntax(OptionTable& options, isa::Syntax& syntax);

// While it lives, output that would go to a terminal goes through $PAGER, or less. Its end waits
// until the reader has quit.
class Pager {
 public:
  explicit Pager(bool wanted);
  Pager(const Pager&) = delete;
  ~Pager();

 private:
  pid_t child_ = 0;
  FileDescriptor terminal_;
  FileDescriptor errors_;
};

}  // namespace bt::cli
