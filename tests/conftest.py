import os
import shutil
import signal

import pytest

from support import browser, exports, identity, programs


def pytest_configure():
    # A shell's background job ignores SIGINT, and so would every program that the tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Every test runs in its own folder, which is also its home, and so holds its caches."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("DEBUGINFOD_URLS", "")
    monkeypatch.setenv("TZ", "UTC")
    monkeypatch.delenv("PERF_BUILDID_DIR", raising=False)
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build("name.c", "-O2", ...) compiles a file of tests/fixtures once and returns the binary."""
    return programs.Builder(tmp_path_factory.mktemp("fixtures"))


@pytest.fixture(scope="session")
def perf():
    """Debian's own perf."""
    return shutil.which("perf") or programs.skip_missing("perf")


@pytest.fixture(scope="session")
def newest_perf():
    """perf 7.3, whose output Backtrail matches."""
    if not os.access(programs.NEWEST_PERF, os.X_OK):
        programs.skip_missing("perf 7.3")
    return programs.NEWEST_PERF


@pytest.fixture(scope="session")
def export_program(build):
    return exports.Program(build(exports.SOURCE.name, *exports.FLAGS))


@pytest.fixture(scope="session")
def moved_program(tmp_path_factory):
    return exports.build_moved(tmp_path_factory.mktemp("moved"))


@pytest.fixture(scope="session")
def namesakes(tmp_path_factory):
    return identity.Namesakes(tmp_path_factory.mktemp("namesakes"))


@pytest.fixture(scope="session")
def running_browser():
    running = browser.Browser()
    yield running
    running.driver.quit()


@pytest.fixture
def page(running_browser):
    """A browser, in which no script may fail."""
    running_browser.driver.set_window_size(*browser.WINDOW)
    yield running_browser
    assert running_browser.complaints() == []
