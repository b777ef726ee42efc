"""Reads the text of `report` back into rows and trees."""
import re
from dataclasses import dataclass, field

from .programs import backtrail


@dataclass
class Node:
    labels: list
    value: str = None  # what stands between the dashes; None for a chain that shows none
    children: list = field(default_factory=list)

    @property
    def percent(self):
        return float(self.value.rstrip("%"))

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def paths(self, above=()):
        """Each way from here to a leaf, as its labels."""
        labels = [*above, *self.labels]
        return [path for child in self.children for path in child.paths(labels)] or [labels]


class Row(dict):
    """Cells by header."""

    def __init__(self, cells):
        super().__init__(cells)
        self.lines = []  # those under the row

    def percent(self, header="Overhead"):
        return float(self[header].rstrip("%"))

    @property
    def tree(self):
        root = Node([])
        open_nodes = [(-1, root)]
        for line in self.lines:
            margin, branch, value, label = re.fullmatch(
                r"([ |]*?)(---|[ |]--([\d.%]+)--|)([^ |-].*|)", line).groups()
            if branch:
                while open_nodes[-1][0] >= len(margin):
                    open_nodes.pop()
                open_nodes[-1][1].children.append(Node([], value))
                open_nodes.append((len(margin), open_nodes[-1][1].children[-1]))
            if label:
                open_nodes[-1][1].labels.append(label)
        return root


def parse_tables(text):
    """A list of rows for each event. The line of dots says where the columns are."""
    tables, spans, headers, previous = [], [], [], ""
    for line in text.splitlines():
        if re.fullmatch(r"# \.[. ]*", line):
            starts = [dots.start() for dots in re.finditer(r"\.+", line)]
            spans = list(zip(starts, starts[1:] + [None]))
            headers = [previous[start:end].strip() for start, end in spans]
            tables.append([])
        elif line.startswith("#") or not tables:
            pass
        elif re.match(r" {2,11}[^ |]| +\d+  ", line) and not re.fullmatch(r" +[\d.]+%?", line):
            cells = [line[start:end].strip() for start, end in spans]
            tables[-1].append(Row(zip(headers, cells)))
        elif tables[-1] and line.strip():
            tables[-1][-1].lines.append(line)
        previous = line
    return tables


def report(*arguments):
    """The rows of a report on one event."""
    (rows,) = parse_tables(backtrail("report", "--stdio", *arguments).stdout)
    return rows


def by_symbol(rows):
    return {row["Symbol"][4:]: row for row in rows}


def line_of(path, marker):
    """The number of the one line of a fixture that holds `marker`."""
    (number,) = [n for n, line in enumerate(path.read_text().splitlines(), 1) if marker in line]
    return number
