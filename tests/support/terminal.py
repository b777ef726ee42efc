"""Runs a command in a real terminal: a tmux server of its own."""
import os
import re
import shlex
import subprocess
import tempfile
import time

from .programs import need

PATIENCE = 15


class Terminal:
    """A shell runs the command, notes the terminal's modes before and after, and then waits."""

    def __init__(self, command, width, height, **environment):
        self.folder = tempfile.TemporaryDirectory()
        settings = {"LC_ALL": "C.UTF-8", "TERM": "tmux-256color", "PAGER": "cat", **environment}
        words = ["env", "-u", "NO_COLOR", "-u", "PERF_PAGER", *map("=".join, settings.items()),
                 *map(str, command)]
        script = (f"trap : INT; before=$(stty -g); sh -c 'echo $$ >pid; exec \"$@\"' - "
                  f"{shlex.join(words)}; status=$?; [ $(stty -g) = $before ] && same=same; "
                  f"echo \"[ended $status, $same modes]\"; sleep {4 * PATIENCE}")
        self.tmux("new-session", "-d", "-x", width, "-y", height, "-c", os.getcwd(), "sh", "-c",
                  script, ";", "set", "status", "off", ";", "set", "escape-time", "0")
        self.resize(width, height)

    def tmux(self, *arguments):
        command = [need("tmux"), "-u", "-f", "/dev/null", "-S", f"{self.folder.name}/socket"]
        return subprocess.run(command + [str(word) for word in arguments], check=True,
                              capture_output=True, timeout=PATIENCE).stdout.decode()

    def close(self):
        self.tmux("kill-server")
        self.folder.cleanup()

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def screen(self, styled=False):
        return self.tmux("capture-pane", "-p", *["-e"] * styled)

    def wait_for(self, wanted, styled=False):
        """`wanted` is a text, or a test of the screen. Returns the screen once it has settled."""
        deadline = time.monotonic() + PATIENCE
        previous = None
        while time.monotonic() < deadline:
            screen = self.screen(styled)
            if screen == previous and (wanted(screen) if callable(wanted) else wanted in screen):
                return screen
            previous = screen
            time.sleep(0.01)
        raise AssertionError(f"{wanted} did not appear:\n{screen}")

    def press(self, *keys, until=""):
        self.tmux("send-keys", *keys)
        return self.wait_for(until)

    def mouse(self, button, x, y):
        """Reports a press as an X10 terminal does: button 0 is the left, 64 the wheel's way up."""
        for code in [button, 3] if button == 0 else [button]:
            report = [*b"\x1b[M", 32 + code, 33 + x, 33 + y]
            self.tmux("send-keys", "-H", *(f"{byte:x}" for byte in report))

    def styled_rows(self, attribute):
        """Of each row, the text that has an attribute: 2 for dim, 7 for inverse, 36 for cyan."""
        rows, active = [""], set()
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b])", self.screen(styled=True)):
            for code in [] if text else [int(code or 0) for code in codes.split(";")]:
                ended = active if code == 0 else set(range(30, 40)) if 30 <= code < 40 else set()
                active = active - ended | {code}
            if text == "\n":
                rows.append("")
            elif attribute in active:
                rows[-1] += text
        return rows

    def flags(self):
        """Whether the alternate screen, the cursor and the mouse are on."""
        return self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{mouse_any_flag}").strip()
