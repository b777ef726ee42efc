#include "binary/symbols/demangle.h"

#include <array>
#include <csetjmp>

#define HAVE_DECL_BASENAME 1
#include <demangle.h>

// Only libiberty's two demanglers may be linked without conditions (docs/licences.md). The Rust one
// reads a table of character classes from another file of the archive, which may not; defining the
// table here keeps that file out. The bits are those of the enumeration in safe-ctype.h.
extern "C" {
extern const std::array<unsigned short, 256> _sch_istable;
constinit const std::array<unsigned short, 256> _sch_istable = []() noexcept {
  constexpr unsigned short kDigit = 0x4, kLower = 0x8, kUpper = 0x80, kHexDigit = 0x100;
  std::array<unsigned short, 256> table{};
  for (int i = 0; i < 10; ++i) table['0' + i] = kDigit | kHexDigit;
  for (int i = 0; i < 26; ++i) {
    table['a' + i] = kLower | (i < 6 ? kHexDigit : 0);
    table['A' + i] = kUpper | (i < 6 ? kHexDigit : 0);
  }
  return table;
}();
}

namespace bt::symbols {
namespace {

constexpr size_t kMaxMangledSize = size_t{16} << 10;
constexpr size_t kMaxDemangledSize = size_t{1} << 20;
// libiberty refuses longer C++ names unless told that the stack can take them.
constexpr size_t kDefaultSizeLimit = DEMANGLE_RECURSION_LIMIT / 2;

using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

struct Sink {
  std::string text;
  std::jmp_buf overflow;
};

// Back references let a short name expand exponentially, and the demanglers cannot be told to
// stop. They own no memory but their stack while they print, so jumping out of them is safe.
void collect(const char* piece, size_t size, void* opaque) {
  Sink& sink = *static_cast<Sink*>(opaque);
  if (sink.text.size() + size > kMaxDemangledSize) std::longjmp(sink.overflow, 1);
  sink.text.append(piece, size);
}

bool try_demangler(Demangler demangler, const char* name, int options, Sink& sink) {
  sink.text.clear();
  if (setjmp(sink.overflow)) return false;
  return demangler(name, options, collect, &sink);
}

// The Rust demangler counts through a binder's lifetimes, even where it prints nothing and so
// cannot be stopped. A copy with each large binder spoilt parses only if those were in identifiers.
bool has_large_binder(const std::string& name, Sink& sink) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  if (!name.starts_with("_R")) return false;
  std::string spoilt = name;
  for (size_t at = 1, end = 0; at + 1 < name.size(); ++at) {
    if (name[at] != 'G' || (name[at - 1] != 'F' && name[at - 1] != 'D')) continue;
    if (end <= at) end = name.find_first_not_of(kDigits, at);
    if (end - at > 2) spoilt[at] = 'Z';
  }
  return spoilt != name && !try_demangler(rust_demangle_callback, spoilt.c_str(), 0, sink);
}

}  // namespace

size_t operator_sign_length(std::string_view name, size_t at) {
  if (!name.substr(0, at).ends_with("operator")) return 0;
  const std::string_view rest = name.substr(at);
  for (const std::string_view sign :
       {"()", "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "< ", "<", ">", " "})
    if (rest.starts_with(sign)) return sign.size();
  return 0;
}

bool is_mangled(std::string_view name) { return name.starts_with("_Z") || name.starts_with("_R"); }

std::string demangle(std::string_view name) {
  if (!is_mangled(name) || name.size() > kMaxMangledSize) return std::string(name);
  const std::string stem(name.substr(0, name.find('@')));
  const int cxx_options =
      DMGL_PARAMS | (stem.size() > kDefaultSizeLimit ? DMGL_NO_RECURSE_LIMIT : 0);
  Sink sink;
  if (has_large_binder(stem, sink)) return std::string(name);
  // Rust's older names are valid C++ names too, so Rust goes first.
  if (try_demangler(rust_demangle_callback, stem.c_str(), 0, sink) ||
      try_demangler(cplus_demangle_v3_callback, stem.c_str(), cxx_options, sink))
    return sink.text.append(name.substr(stem.size()));
  return std::string(name);
}

std::string_view without_clone_suffix(std::string_view name) {
  size_t end = name.size();
  for (const std::string_view suffix : {".cold", ".isra.", ".part.", ".constprop.", ".lto_priv.",
                                        ".llvm.", ".__uniq.", ".localalias"})
    end = std::min(end, name.find(suffix, 1));
  return name.substr(0, end);
}

std::string without_signature(std::string_view demangled, bool keep_templates) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)";
  std::string result;
  int depth = 0;
  bool keeping = true;
  bool after_parameters = false;
  for (size_t at = 0; at < demangled.size();) {
    size_t literal = operator_sign_length(demangled, at);
    if (demangled.substr(at).starts_with(kAnonymous)) literal = kAnonymous.size();
    const char c = literal ? '\0' : demangled[at];
    if (depth == 0) {
      if (c == ':') after_parameters = false;
      if (c == '(') after_parameters = true;
      keeping = !after_parameters && (c != '<' || keep_templates);
      if (c == ' ' && !after_parameters) {
        result.clear();  // what came before was the return type
        keeping = false;
      }
    }
    if (keeping) result += demangled.substr(at, literal ? literal : 1);
    if (c == '(' || c == '<' || c == '{' || c == '[') ++depth;
    if ((c == ')' || c == '>' || c == '}' || c == ']') && depth > 0) --depth;
    at += literal ? literal : 1;
  }
  return result;
}

}  // namespace bt::symbols
