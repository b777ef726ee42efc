#pragma once

#include "base/types.h"

namespace bt::tui {

// A character, or one of the codes below.
struct Key {
  enum Code : u32 {
    kTab = '\t',
    kEnter = '\n',
    kEscape = 27,
    kBackspace = 127,
    kUp = 0x110000,
    kDown,
    kLeft,
    kRight,
    kPageUp,
    kPageDown,
    kHome,
    kEnd,
    kBackTab,
    kHelp,
    kResize,
    kClick,
    kWheelUp,
    kWheelDown,
  };
  static constexpr u32 control(char letter) { return letter & 0x1f; }

  u32 code = 0;
  int x = 0;  // of the mouse
  int y = 0;

  // vi's keys and the wheel, as the keys that they stand for.
  u32 motion() const {
    constexpr std::pair<u32, u32> kSame[] = {{'k', kUp},
                                             {'j', kDown},
                                             {'h', kLeft},
                                             {'l', kRight},
                                             {'g', kHome},
                                             {'G', kEnd},
                                             {' ', kPageDown},
                                             {control('b'), kPageUp},
                                             {control('f'), kPageDown},
                                             {kWheelUp, kUp},
                                             {kWheelDown, kDown}};
    for (const auto& [key, meaning] : kSame)
      if (code == key) return meaning;
    return code;
  }
};

}  // namespace bt::tui
