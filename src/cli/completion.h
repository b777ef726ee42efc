#pragma once

#include <string>

// Shell completions, from the same tables as --help.
namespace bt::cli {

std::string bash_completion();
std::string zsh_completion();
std::string fish_completion();

}  // namespace bt::cli
