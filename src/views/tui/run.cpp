// The main thread only reads keys and paints. All work, even the drawing of a view, is done on
// another thread, so that nothing can keep `q` from being heard.
#include <unistd.h>

#include <csignal>
#include <deque>
#include <future>

#include "base/parallel.h"
#include "views/tui/dialogs.h"
#include "views/tui/report_view.h"
#include "views/tui/terminal.h"

namespace bt::tui {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kUnnoticed(150);
constexpr int kPollMilliseconds = 30;

class Application {
 public:
  Application(const Setup& setup, Diagnostics& diagnostics)
      : setup_(setup), diagnostics_(diagnostics), terminal_(setup.appearance.colour) {}

  [[noreturn]] void run() {
    work(milliseconds(0), [this] {
      session_.emplace(setup_, progress_, diagnostics_);
      screens_.open(make_report_view(*session_));
    });
    while (!screens_.empty() && !terminal_.has_hung_up()) {
      if (const std::optional<Key> key = terminal_.read_key(typed_.empty() ? 500 : 0))
        typed_.push_back(*key);
      if (typed_.empty()) continue;
      const Key key = typed_.front();
      typed_.pop_front();
      progress_.begin("Working");
      work(kUnnoticed, [&] { screens_.handle(key); });
    }
    quit();
  }

 private:
  // Without waiting for the work in hand, or taking a large profile apart.
  [[noreturn]] void quit() {
    terminal_.close();
    std::fputs(diagnostics_.lines().c_str(), stderr);
    _exit(0);
  }

  void work(milliseconds patience, const std::function<void()>& task) {
    Canvas canvas = terminal_.blank_canvas();
    std::future<void> done = std::async(std::launch::async, [&] {
      // These are for the thread that has the terminal.
      sigset_t signals;
      sigemptyset(&signals);
      sigaddset(&signals, SIGTSTP);
      sigaddset(&signals, SIGWINCH);
      pthread_sigmask(SIG_BLOCK, &signals, nullptr);
      with_threads(setup_.threads, [&] {
        task();
        screens_.draw(canvas);
      });
    });
    for (; done.wait_for(patience) != std::future_status::ready; patience = milliseconds(0)) {
      show_progress();
      const std::optional<Key> key = terminal_.read_key(kPollMilliseconds);
      if ((key && key->code == 'q') || terminal_.has_hung_up()) quit();
      if (key) typed_.push_back(*key);
    }
    done.get();
    shown_ = std::move(canvas);
    terminal_.show(shown_);
  }

  bool has_terminals_size(const Canvas& canvas) const {
    const Area now = terminal_.blank_canvas().area();
    return now.height == canvas.area().height && now.width == canvas.area().width;
  }

  void show_progress() {
    Canvas canvas = terminal_.blank_canvas();
    Area area = canvas.area();
    if (has_terminals_size(shown_))
      canvas = shown_;
    else
      canvas.put(area.take_top(1), StyledLine(" backtrail report"), true);
    canvas.put(area.take_bottom(1),
               StyledLine(" " + progress_.describe() + " ").add(key_hints("q quit")));
    terminal_.show(canvas);
  }

  const Setup& setup_;
  Diagnostics& diagnostics_;
  Terminal terminal_;
  Progress progress_{false};
  std::optional<Session> session_;
  Screens screens_;
  Canvas shown_{0, 0};
  std::deque<Key> typed_;
};

}  // namespace

void run(const Setup& setup, Diagnostics& diagnostics) { Application(setup, diagnostics).run(); }

}  // namespace bt::tui
