"""Takes the pictures of the web report in docs/images: records the demo's program.

    web_pictures.py BUILD
"""
import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# A fragment, the keys to press, and a size.
PICTURES = {"web-summary": ("view=summary", [], (1100, 710)),
            "web-walk": ("view=walk", ["UP"] * 2, (1100, 640))}


def take_pictures(page: Path) -> None:
    sys.path.append(str(ROOT / "tests"))
    browser = importlib.import_module("support.browser").Browser()
    try:
        for name, (fragment, keys, size) in PICTURES.items():
            browser.resize(*size)
            browser.open(page, f"{fragment}&theme=light")
            browser.press(*keys)
            browser.driver.save_screenshot(str(ROOT / "docs" / "images" / f"{name}.png"))
    finally:
        browser.driver.quit()


def main() -> None:
    backtrail = Path(sys.argv[1]).resolve() / "backtrail"
    with tempfile.TemporaryDirectory() as folder:
        # As the demo does, but with a path to the source that holds on any machine.
        commands: list[list[str | Path]] = [
            ["gcc", "-O1", "-g", f"-ffile-prefix-map={ROOT}/=", ROOT / "examples" / "fridays.c",
             f"-ffile-prefix-map={folder}=.", "-o", "fridays"],
            [backtrail, "record", "-q", "-g", "-b", "--twice", "./fridays"],
            [backtrail, "export", "--source", ROOT, "-o", "report.html"]]
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        take_pictures(Path(folder) / "report.html")


if __name__ == "__main__":
    main()
