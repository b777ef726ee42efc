"""Takes the pictures of the web report in docs/images: runs the demo, and opens its recording.

    web_pictures.py BUILD
"""
import importlib
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# A fragment, the keys to press, and a size.
PICTURES = {"web-summary": ("view=summary", [], (1100, 640)),
            "web-walk": ("view=walk", ["UP"] * 2, (1100, 640))}


def main() -> None:
    build = Path(sys.argv[1]).resolve()
    demo = build / "demo"
    subprocess.run([ROOT / "examples" / "demo.sh", build], check=True, stdout=subprocess.DEVNULL)
    subprocess.run([build / "backtrail", "export", "-o", "report.html"], cwd=demo, check=True)
    sys.path.append(str(ROOT / "tests"))
    browser = importlib.import_module("support.browser").Browser()
    try:
        for name, (fragment, keys, size) in PICTURES.items():
            browser.resize(*size)
            browser.open(demo / "report.html", f"{fragment}&theme=light")
            browser.press(*keys)
            browser.driver.save_screenshot(str(ROOT / "docs" / "images" / f"{name}.png"))
    finally:
        browser.driver.quit()


if __name__ == "__main__":
    main()
