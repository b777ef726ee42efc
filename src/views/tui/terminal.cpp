#include "views/tui/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <clocale>
#include <csignal>

#include "base/error.h"
#include "base/file.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <termcap.h>

namespace bt::tui {
namespace {

constexpr int kEndingSignals[] = {SIGHUP,  SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGALRM, SIGUSR1,
                                  SIGUSR2, SIGILL, SIGABRT, SIGBUS,  SIGFPE,  SIGSEGV, SIGXCPU};
constexpr int kEscapeMilliseconds = 25;

// endwin() is not safe in a signal handler, so what it would do is worked out beforehand.
struct Rescue {
  termios modes{};
  std::string sequence;
};
Rescue rescue;

void restore_and_die(int signal) {
  write_all(STDOUT_FILENO, as_bytes(rescue.sequence));
  tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
  std::signal(signal, SIG_DFL);
  raise(signal);
}

void handle_ending_signals(void (*handler)(int)) {
  for (const int signal : kEndingSignals) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler == SIG_DFL || action.sa_handler == restore_and_die)
      std::signal(signal, handler);
  }
}

std::string capability(const char* name) {
  const char* value = tigetstr(name);
  std::string text = value && value != reinterpret_cast<char*>(-1) ? value : "";
  return text.substr(0, text.find("$<"));  // a delay, for tputs
}

attr_t attributes_of(Tone tone, bool colour) {
  if (tone == Tone::kDim) return A_DIM;
  const bool is_bold = tone == Tone::kTitle || tone == Tone::kArrow ||
                       (!colour && (tone == Tone::kHot || tone == Tone::kWarning));
  return is_bold ? A_BOLD : A_NORMAL;
}

// ncurses's own handler would change the size inside any call, where take_resize() cannot follow.
std::atomic<bool> was_resized = false;

void listen_for_resizes() {
  struct sigaction action {};
  action.sa_handler = [](int) { was_resized = true; };
  sigaction(SIGWINCH, &action, nullptr);
}

bool take_resize() {
  winsize size{};
  const bool has_changed = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 &&
                           is_term_resized(size.ws_row, size.ws_col) &&
                           resize_term(size.ws_row, size.ws_col) == OK;
  if (!was_resized.exchange(false) && !has_changed) return false;
  // If the terminal grew just before ncurses set its scrolling region, that is now too small.
  if (const std::string region = capability("csr"); !region.empty())
    if (const char* whole = tiparm(region.c_str(), 0, getmaxy(stdscr) - 1))
      write_all(STDOUT_FILENO, as_bytes(whole));
  clearok(curscr, true);
  return true;
}

std::optional<Key> mouse_key() {
  MEVENT event{};
  if (getmouse(&event) != OK) return std::nullopt;
  if (event.bstate & BUTTON1_PRESSED) return Key{Key::kClick, event.x, event.y};
  if (event.bstate & BUTTON4_PRESSED) return Key{Key::kWheelUp, event.x, event.y};
  if (event.bstate & BUTTON5_PRESSED) return Key{Key::kWheelDown, event.x, event.y};
  return std::nullopt;
}

}  // namespace

bool Terminal::is_usable() {
  std::FILE* keyboard = std::fopen("/dev/tty", "re");
  if (!keyboard) return false;
  std::fclose(keyboard);
  const char* name = std::getenv("TERM");
  return name && tgetent(nullptr, name) == 1 && !capability("cup").empty();
}

Terminal::Terminal(bool colour) {
  std::setlocale(LC_CTYPE, "");
  // Standard input may be the recording.
  keyboard_ = std::fopen("/dev/tty", "re");
  if (!keyboard_) fail_errno("/dev/tty");
  tcgetattr(STDOUT_FILENO, &rescue.modes);
  rescue.sequence = capability("kmous").empty() ? "" : "\x1b[?1006;1000l";
  for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"}) rescue.sequence += capability(name);
  handle_ending_signals(restore_and_die);
  listen_for_resizes();
  screen_ = newterm(nullptr, stdout, keyboard_);
  if (!screen_) {
    std::fclose(keyboard_);
    fail("the terminal cannot be used; add --stdio");
  }

  cbreak();
  noecho();
  keypad(stdscr, true);
  set_escdelay(kEscapeMilliseconds);
  curs_set(0);
  mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr);
  mouseinterval(0);
  colour_ = colour && has_colors() && start_color() == OK && use_default_colors() == OK;
  for (const auto& [tone, shade] : {std::pair(Tone::kHot, COLOR_RED),
                                    {Tone::kWarm, COLOR_GREEN},
                                    {Tone::kArrow, COLOR_CYAN},
                                    {Tone::kWarning, COLOR_YELLOW}})
    if (colour_) init_pair(static_cast<short>(tone), static_cast<short>(shade), -1);
}

void Terminal::close() {
  if (!screen_) return;
  endwin();
  handle_ending_signals(SIG_DFL);
  delscreen(std::exchange(screen_, nullptr));
  std::fclose(keyboard_);
}

Canvas Terminal::blank_canvas() const { return {getmaxy(stdscr), getmaxx(stdscr)}; }

void Terminal::show(const Canvas& canvas) const {
  werase(stdscr);
  const Area area = canvas.area();
  for (int y = 0; y < area.height; ++y)
    for (int x = 0; x < area.width; ++x) {
      const Canvas::Cell& cell = canvas.at(y, x);
      if (!cell.character) continue;
      const wchar_t characters[] = {cell.character, cell.accent, 0};
      const bool is_coloured = colour_ && !cell.is_inverse && cell.tone >= Tone::kHot;
      cchar_t drawn;
      setcchar(&drawn, characters, cell.is_inverse ? A_REVERSE : attributes_of(cell.tone, colour_),
               is_coloured ? static_cast<short>(cell.tone) : short{0}, nullptr);
      mvwadd_wch(stdscr, y, x, &drawn);
    }
  wrefresh(stdscr);
}

std::optional<Key> Terminal::read_key(int milliseconds) const {
  constexpr std::pair<wint_t, u32> kNamed[] = {{KEY_UP, Key::kUp},
                                               {KEY_DOWN, Key::kDown},
                                               {KEY_LEFT, Key::kLeft},
                                               {KEY_RIGHT, Key::kRight},
                                               {KEY_PPAGE, Key::kPageUp},
                                               {KEY_NPAGE, Key::kPageDown},
                                               {KEY_HOME, Key::kHome},
                                               {KEY_END, Key::kEnd},
                                               {KEY_BTAB, Key::kBackTab},
                                               {KEY_F(1), Key::kHelp},
                                               {KEY_RESIZE, Key::kResize},
                                               {KEY_ENTER, Key::kEnter},
                                               {KEY_BACKSPACE, Key::kBackspace}};
  if (take_resize()) return Key{Key::kResize};
  wtimeout(stdscr, milliseconds);
  wint_t code = 0;
  const int kind = wget_wch(stdscr, &code);
  if (kind == OK) return Key{code == '\r' ? Key::kEnter : code == '\b' ? Key::kBackspace : code};
  if (kind != KEY_CODE_YES) return std::nullopt;
  if (code == KEY_MOUSE) return mouse_key();
  for (const auto& [named, meaning] : kNamed)
    if (code == named) return Key{meaning};
  return std::nullopt;
}

bool Terminal::has_hung_up() const {
  pollfd keyboard{fileno(keyboard_), 0, 0};
  return poll(&keyboard, 1, 0) > 0;
}

}  // namespace bt::tui
