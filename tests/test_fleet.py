"""Runs the SQL of docs/fleet.md on the exports of three hosts."""
import gzip
import json
import re
import shutil
from pathlib import Path

import pytest

from support import clickhouse
from support.exports import SOURCE, branched, export, large, line, sampled
from support.programs import ROOT, from_conda, run

pytestmark = large

MIX, OTHER, CHOOSE = "main;leaf;mix_[i]", "main;other", "main;choose"
SQL = {heading: re.search(r"```sql\n(.*?)```", text, re.S)[1] for heading, text in re.findall(
    r"^### (.*?)\n(.*?)(?=^#|\Z)", (ROOT / "docs/fleet.md").read_text(), re.S | re.M)}


@pytest.fixture
def exported(export_program, moved_program):
    hosts = {"a": ("v1", export_program, {MIX: (5, 100), OTHER: (1, 100)}, (30, 10, 4)),
             "b'\\": ("v1", export_program, {MIX: (2, 100), CHOOSE: (4, 50)}, (0, 40, 0)),
             "c": ("v2", moved_program, {MIX: (8, 100), OTHER: (10, 100), CHOOSE: (2, 100)},
                   (9, 9, 9))}
    for number, (host, (label, program, counts, outcomes)) in enumerate(hosts.items()):
        for table, recording, options in [
                ("stacks", sampled(program, counts, host), []),
                ("branches", branched(program, *outcomes, host=host), ["--branches"])]:
            rows = export("jsonl", recording.write(), "--label", label, *options, binary=True)
            Path(f"{table}-{number}.jsonl.gz").write_bytes(gzip.compress(rows))


@pytest.fixture
def duckdb(exported):
    program = shutil.which("duckdb") or from_conda("duckdb", "duckdb")
    return lambda sql: [list(row.values()) for row in
                        json.loads(run(program, "-json", "-c", SQL["DuckDB"] + sql).stdout)]


@pytest.fixture
def two_shards(exported, tmp_path):
    with clickhouse.cluster(tmp_path, 2) as servers:
        for server in servers:
            server.query(SQL["ClickHouse"], "--multiquery")
        for table in "stacks", "branches":
            for number, path in enumerate(sorted(Path().glob(f"{table}-*"))):
                servers[number % 2].query(f"INSERT INTO own_{table} FORMAT JSONEachRow",
                                          input=gzip.decompress(path.read_bytes()))
        yield lambda sql: json.loads(servers[0].query(
            sql.rstrip(";\n") + " FORMAT JSONCompact",
            "--output_format_json_quote_64bit_integers=0").stdout)["data"]


@pytest.mark.parametrize("engine", ["duckdb", "two_shards"])
def test_the_documented_queries(request, engine, export_program):
    query = request.getfixturevalue(engine)

    def answer(heading):
        # DuckDB's shell quotes its 128-bit sums.
        return [[int(cell) if str(cell).isdigit() else cell for cell in row]
                for row in query(SQL[heading])]

    assert answer("Hottest lines") == [["mix", SOURCE.name, line("mix works"), 700, 2],
                                       ["choose", SOURCE.name, line("choose tests"), 200, 1],
                                       ["other", SOURCE.name, line("other works"), 100, 1]]
    target = export_program.frames(export_program.test.target)[0].line
    assert answer("Worst branches") == [
        ["choose", SOURCE.name, line("choose tests"), target, 4, 37.5]]
    assert answer("Change between two builds") == [["other", 1, 10, 50], ["mix", 1, 70, 40],
                                                   ["choose", 1, 20, 10]]
    assert query("SELECT DISTINCT host, stack[2] FROM stacks WHERE function = 'mix' ORDER BY host"
                 ) == [["a", "leaf"], ["b'\\", "leaf"], ["c", "leaf"]]
