#pragma once

#include <string>

#include "base/types.h"

namespace bt::symbols {

bool is_mangled(std::string_view name);

// C++ and Rust names, as perf spells them. Any other name comes back as it is, and so does one
// past the limits: 16 KiB mangled, 1 MiB demangled. A suffix such as @plt or @@VERSION is kept.
std::string demangle(std::string_view name);

// Drops what the compiler adds to the name of a function's part or copy: .cold, .isra.0.
std::string_view without_clone_suffix(std::string_view name);

// "void ns::f<int>(long) const" gives "ns::f<int>"; with `keep_templates` false, "ns::f".
std::string without_signature(std::string_view demangled, bool keep_templates);

// The length of the operator's sign, if `at` follows the word "operator"; else 0.
size_t operator_sign_length(std::string_view name, size_t at);

}  // namespace bt::symbols
