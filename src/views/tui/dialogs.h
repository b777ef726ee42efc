#pragma once

#include <functional>

#include "views/tui/view.h"

namespace bt::tui {

// Text to read. Long lines are wrapped.
std::unique_ptr<View> make_page(std::string title, std::vector<StyledLine> lines);
std::unique_ptr<View> make_page(std::string title, std::string_view text);

// Asks for a line of text, which Enter hands to `accept`.
std::unique_ptr<View> make_prompt(std::string question,
                                  std::function<void(const std::string&, Screens&)> accept);

// For a footer: "key meaning" pairs, separated by commas.
StyledLine key_hints(std::string_view hints);

}  // namespace bt::tui
