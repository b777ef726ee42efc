"""The help texts, and what is made from the same tables: manual pages, completions, the docs."""
import re
from pathlib import Path

import pytest

from support.programs import ROOT, backtrail, need, run

COMMANDS = re.findall(r"^  ([a-z-]+) ", backtrail("--help").stdout, re.M)


def options_of(command):
    return set(re.findall(r"^  (?:-\w, |    )(--[\w-]+)", backtrail(command, "-h").stdout, re.M))


def unsupported_options(command):
    listed = re.search(r"not supported:\n(.*?)\n\n", backtrail(command, "--help").stdout, re.S)
    return listed[1].split() if listed else []


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples(command):
    assert f"backtrail {command}" in backtrail("help", command).stdout.split("Examples:")[1]


@pytest.mark.parametrize("command", COMMANDS)
def test_the_docs_list_every_unsupported_option(command):
    page = (ROOT / "docs" / "perf-compatibility.md").read_text().split("## Unsupported options")[1]
    rows = dict(re.findall(r"^\| `([\w-]+)` \| `(.*)` \|$", page, re.M))
    assert rows.get(command, "").split() == unsupported_options(command)


@pytest.mark.parametrize("command", ["record", "stat", "report", "script", "annotate", "evlist",
                                     "buildid-list"])
def test_every_option_of_perf_is_supported_or_refused(newest_perf, command):
    theirs = set(run(newest_perf, command, "--list-opts", check=False).stdout.split())
    ours = options_of(command) | {word.split("/")[-1] for word in unsupported_options(command)}
    assert theirs and {name for name in theirs - ours if "--no-" + name[2:] not in ours} == set()


@pytest.mark.parametrize("command", [None, *COMMANDS])
def test_manual_pages_are_well_formed(command):
    page = backtrail("generate", "man", *filter(None, [command]), binary=True).stdout
    result = run(need("groff"), "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", input=page)
    assert result.stderr == ""
    assert all(word in result.stdout for word in (options_of(command) if command else COMMANDS))


def complete_in_bash(line):
    return run("bash", "-c", 'source completion; COMP_WORDS=($0); '
               'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _backtrail; echo "${COMPREPLY[@]}"',
               line).stdout


def complete_in_fish(line):
    return run(need("fish"), "-c", "source completion; complete -C $argv[1]", line).stdout


def complete_in_zsh(line):
    """Completion needs a line editor, so it runs on a pseudo-terminal."""
    Path("completion").rename("_backtrail")
    Path(".zshrc").write_text("fpath=($PWD $fpath); autoload compinit; compinit -u; PS1=ready:")
    return run(need("zsh"), "-fc", 'zmodload zsh/zpty; zpty shell zsh -di; '
               'zpty -r shell text "*ready:*"; zpty -w shell "$0\t\x01echo done:"; '
               'zpty -r shell text "*\ndone:*\n"; print -r -- ${text##*done:}', line).stdout


@pytest.mark.parametrize("line, word", [("backtrail repo", "report"),
                                        ("backtrail report --branch-h", "--branch-history"),
                                        ("backtrail script --no-inl", "--no-inline")])
@pytest.mark.parametrize("shell, complete", [("bash", complete_in_bash), ("zsh", complete_in_zsh),
                                             ("fish", complete_in_fish)])
def test_completions(shell, complete, line, word):
    Path("completion").write_text(backtrail("generate", shell).stdout)
    assert word in complete(line).split()
