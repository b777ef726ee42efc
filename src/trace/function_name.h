#pragma once

#include <string>
#include <vector>

#include "symbols/object.h"

// How --from names a function.
namespace bt::trace {

// Demangled, and without parameters, a symbol version or the suffix of a compiler's copy.
std::string short_function_name(std::string_view name);

// Whether `wanted` is this function's name: mangled, whole or short, with or without template
// arguments. Never if it is empty.
bool is_function(std::string_view name, std::string_view wanted);

// The addresses in the object at which calls enter functions of that name, or of that alias.
std::vector<u64> entries_of_function(const symbols::Object& object, std::string_view wanted);

}  // namespace bt::trace
