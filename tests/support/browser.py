"""Headless Chromium, driven through Selenium."""
import os
from pathlib import Path

from .programs import need


class Browser:
    def __init__(self):
        from selenium import webdriver
        from selenium.webdriver.chrome.service import Service
        options = webdriver.ChromeOptions()
        options.binary_location = need("chromium")
        flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update",
                 "disable-dev-shm-usage", "window-size=1280,860",
                 "host-resolver-rules=MAP * ~NOTFOUND"]
        for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(service=Service(need("chromedriver")), options=options)
        self.driver.implicitly_wait(20)

    def open(self, path, fragment="", ready="main"):
        self.driver.get("about:blank")
        self.driver.get(f"{Path(path).resolve().as_uri()}#{fragment}")
        self.find(ready)

    def reload(self):
        self.driver.refresh()
        self.find("main")

    def script(self, body, *arguments):
        return self.driver.execute_script(body, *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def cells(self, rows, cells=":scope > *"):
        """For each visible element that fits `rows`, the texts of its parts."""
        return self.script(
            """return [...document.querySelectorAll(arguments[0])]
                 .filter((row) => row.checkVisibility())
                 .map((row) => [...row.querySelectorAll(arguments[1])])
                 .map((parts) => parts.map((part) => part.textContent));""",
            rows, cells)

    def texts(self, selector):
        return self.script(
            """return [...document.querySelectorAll(arguments[0])]
                 .filter((e) => e.checkVisibility()).map((e) => e.textContent);""", selector)

    def actions(self):
        from selenium.webdriver import ActionChains
        return ActionChains(self.driver, duration=0)

    def press(self, *keys):
        """A key is a character, or a name such as UP."""
        from selenium.webdriver import Keys
        self.actions().send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def click_at(self, element, x, y):
        """`x` is a share of its width, and `y` pixels from its top."""
        size = element.size
        self.actions().move_to_element_with_offset(
            element, int((x - 0.5) * size["width"]), int(y - size["height"] / 2)).click().perform()

    def complaints(self):
        """Errors of scripts, and attempts to load anything."""
        return [entry["message"] for entry in self.driver.get_log("browser")]
