"""Takes the screenshot of the walk: records the example, and captures the UI from tmux as SVG.

    screenshot.py BUILD >docs/images/walk.svg
"""
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from html import escape
from itertools import groupby
from pathlib import Path

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "fridays.c"
REPORT = ["report", "--branch-history", "-G", "--max-stack=0", "-S", "days_in_month"]
KEYS = ["w", *["Down"] * 6]
COLUMNS, ROWS = 124, 32
CELL_WIDTH, CELL_HEIGHT, MARGIN = 8, 17, 10
PAPER, INK = "#16181d", "#d5d9e0"
COLOURS = {31: "#ff7b72", 32: "#7ee787", 33: "#e3b341", 36: "#56d4dd"}
# Fonts leave gaps between lines, so these are drawn: the edges of its cell that each one reaches.
STROKES = {"│": "ud", "─": "lr", "┌": "dr", "└": "ur", "┐": "dl", "┘": "ul", "├": "udr",
           "┤": "udl", "┬": "dlr", "┴": "ulr", "┼": "udlr"}
REACH = {"u": f"v-{CELL_HEIGHT / 2}", "d": f"v{CELL_HEIGHT / 2}", "l": f"h-{CELL_WIDTH / 2}",
         "r": f"h{CELL_WIDTH / 2}"}


@dataclass(frozen=True)
class Style:
    colour: str = INK
    bold: bool = False
    dim: bool = False
    inverse: bool = False

    def after(self, code: int) -> "Style":
        if code == 0:
            return Style()
        return replace(self, colour=COLOURS.get(code, INK) if 30 <= code < 40 else self.colour,
                       bold=self.bold or code == 1, dim=self.dim or code == 2,
                       inverse=self.inverse or code == 7)


def capture(backtrail: Path, folder: str) -> str:
    def run(*command: str | Path) -> str:
        return subprocess.run(command, cwd=folder, check=True, text=True, stdout=subprocess.PIPE,
                              env=dict(os.environ, LC_ALL="C.UTF-8", HOME=folder)).stdout

    run("gcc", "-O1", "-g", "-fno-omit-frame-pointer", EXAMPLE, "-o", "fridays")
    run(backtrail, "record", "-q", "-b", "./fridays")
    tmux = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket"]
    run(*tmux, "new-session", "-d", backtrail, *REPORT, ";", "set", "status", "off", ";",
        "resize-window", "-x", str(COLUMNS), "-y", str(ROWS))
    try:
        deadline = time.monotonic() + 10
        while "? keys" not in run(*tmux, "capture-pane", "-p"):
            if time.monotonic() > deadline:
                raise SystemExit("the report did not appear")
            time.sleep(0.1)
        run(*tmux, "send-keys", *KEYS)
        time.sleep(1)
        return run(*tmux, "capture-pane", "-p", "-e", "-N")
    finally:
        run(*tmux, "kill-server")


def cells_of(screen: str) -> list[list[tuple[Style, str]]]:
    rows: list[list[tuple[Style, str]]] = [[]]
    style = Style()
    for codes, character in re.findall(r"\x1b\[([\d;]*)m|([^\x1b])", screen):
        if character == "\n":
            rows.append([])
        elif character:
            rows[-1].append((style, character))
        else:
            for code in codes.split(";"):
                style = style.after(int(code or 0))
    return rows


def shapes_of(text: str, style: Style, x: int, y: int) -> Iterator[str]:
    ink = PAPER if style.inverse else style.colour
    faded = ' opacity=".5"' * style.dim
    if style.inverse:
        yield (f'<rect x="{x}" y="{y}" width="{len(text) * CELL_WIDTH}" height="{CELL_HEIGHT}" '
               f'fill="{INK}"/>')
    path = "".join(f"M{x + (i + .5) * CELL_WIDTH:g} {y + CELL_HEIGHT / 2}{REACH[edge]}"
                   for i, character in enumerate(text) for edge in STROKES.get(character, ""))
    if path:
        yield f'<path d="{path}" stroke="{ink}" stroke-width="{1 + style.bold}"{faded}/>'
    letters = [(i, c) for i, c in enumerate(text) if c != " " and c not in STROKES]
    if letters:
        places = " ".join(str(x + i * CELL_WIDTH) for i, _ in letters)
        weight = ' font-weight="bold"' * style.bold
        yield (f'<text x="{places}" y="{y + CELL_HEIGHT - 4}" fill="{ink}"{weight}{faded}>'
               f'{escape("".join(c for _, c in letters))}</text>')


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        screen = capture(Path(sys.argv[1]).resolve() / "backtrail", folder)
    width, height = COLUMNS * CELL_WIDTH + 2 * MARGIN, ROWS * CELL_HEIGHT + 2 * MARGIN
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
          'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="13.3" '
          'style="font-variant-ligatures:none">')
    print(f'<rect width="{width}" height="{height}" rx="6" fill="{PAPER}"/>')
    for number, row in enumerate(cells_of(screen)):
        x = MARGIN
        for style, cells in groupby(row, key=lambda cell: cell[0]):
            text = "".join(character for _, character in cells)
            print(*shapes_of(text, style, x, MARGIN + number * CELL_HEIGHT), sep="", end="")
            x += len(text) * CELL_WIDTH
        print()
    print("</svg>")


if __name__ == "__main__":
    main()
