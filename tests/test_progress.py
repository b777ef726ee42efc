"""Long work says on a terminal what it is doing, and nothing elsewhere."""
import os
import pty
import select
import subprocess

import pytest

from support.perfdata import Recording
from support.programs import BACKTRAIL, backtrail

ERASED = b"\r\x1b[K"


def read_until(terminal, text):
    shown = b""
    while text not in shown:
        assert select.select([terminal], [], [], 60)[0], shown
        shown += os.read(terminal, 4096)
    return shown


@pytest.mark.parametrize("command", ["report --stdio", "export --format folded -o -", "script"])
def test_a_terminal_shows_progress_until_the_work_ends(command):
    recording = Recording()
    recording.mmap("/bin/one", 0x1000, 0x1000)
    recording.sample(0x1010)
    arguments, data = [*command.split(), "-i", "-"], recording.as_pipe()
    screen, terminal = pty.openpty()
    with (open("output", "w+") as output,
          subprocess.Popen([BACKTRAIL, *arguments], stdin=subprocess.PIPE, stdout=output,
                           stderr=terminal) as child):
        # The work lasts for as long as the pipe stays open.
        child.stdin.write(data)
        child.stdin.flush()
        read_until(screen, b"\rReading standard input")
        child.stdin.close()
        read_until(screen, ERASED)
        assert child.wait(60) == 0
        output.seek(0)
        plain = backtrail(*arguments, input=data)
        assert output.read() == plain.stdout
    assert "\r" not in plain.stderr
    os.close(screen)
    os.close(terminal)
