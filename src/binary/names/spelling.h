#pragma once

#include <string>
#include <vector>

#include "binary/names/namer.h"

// The ways to write a function's name. None of them changes which function it is.
namespace bt::names {

// A long C++ or Rust name without its return type and anonymous namespaces, and with its template
// arguments and parameters folded: `std::vector<...>::push_back(...)`. Short names stay as they
// are.
std::string shortened_name(std::string_view name);

// Without parameters, return type or symbol version, as a tree of calls shows it.
std::string called_name(std::string_view name);

// Of the bracketed list that opens at `start`; npos if it never closes.
size_t list_end(std::string_view name, size_t start);

// What follows a name that several functions have, such as " (parse.c)"; else empty.
struct Qualifiers {
  std::string alone;
  std::string beside_binary;  // where a column names that
};
// The functions are distinct. Other builds of one binary read the same.
std::vector<Qualifiers> tell_apart(std::span<const Function> functions);

// How many of their last parts it takes to tell normal paths apart.
size_t telling_parts(std::span<const std::string_view> paths);

}  // namespace bt::names
