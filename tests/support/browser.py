"""A headless browser, driven through Selenium: Chromium, or with BACKTRAIL_BROWSER=firefox that."""
import os
from pathlib import Path

from .programs import backtrail, need

WINDOW = (1280, 860)


def chromium():
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    options = webdriver.ChromeOptions()
    options.binary_location = need("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
             "disable-background-networking", "disable-component-update",
             "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in flags + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(need("chromedriver")), options=options)


def firefox():
    from selenium import webdriver
    from selenium.webdriver.firefox.service import Service
    options = webdriver.FirefoxOptions()
    options.binary_location = need("firefox-esr")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    return webdriver.Firefox(service=Service(need("geckodriver"), log_path=os.devnull),
                             options=options)


class Browser:
    def __init__(self):
        self.is_firefox = os.environ.get("BACKTRAIL_BROWSER") == "firefox"
        self.driver = firefox() if self.is_firefox else chromium()
        self.driver.set_window_size(*WINDOW)
        self.driver.implicitly_wait(20)

    def show(self, recording, fragment="", *options):
        """Opens the web report of a recording; of perf.data, if that is None."""
        if recording:
            recording.write()
        backtrail("export", "-o", "report.html", *options)
        self.open("report.html", fragment)

    def open(self, path, fragment="", ready="main"):
        self.driver.get("about:blank")
        self.driver.get(f"{Path(path).resolve().as_uri()}#{fragment}")
        self.find(ready)
        self.script("""window.errors = [];
            window.addEventListener("error", ({message}) => window.errors.push(message));""")

    def reload(self):
        self.driver.refresh()
        self.find("main")

    def wait_until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait
        WebDriverWait(self.driver, 20, poll_frequency=0.02).until(lambda _: condition())

    def resize(self, width, height):
        """Of the page itself."""
        self.driver.set_window_size(width, height)
        extra = self.script("return [outerWidth - innerWidth, outerHeight - innerHeight]")
        self.driver.set_window_size(width + extra[0], height + extra[1])

    def back(self):
        self.script("""window.wentBack = false;
            window.addEventListener("popstate", () => (window.wentBack = true)); history.back();""")
        self.wait_until(lambda: self.script("return window.wentBack"))

    def script(self, body, *arguments):
        return self.driver.execute_script(body, *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def named(self, selector, text):
        """The first visible element that fits `selector` and reads `text`."""
        element = self.script(
            """return [...document.querySelectorAll(arguments[0])]
                 .find((e) => e.checkVisibility() && e.textContent === arguments[1]);""",
            selector, text)
        assert element, f"no {selector} reads {text!r}, only {self.texts(selector)}"
        return element

    def table(self):
        """The drawn rows of the visible table, each by its headings."""
        return [dict(zip(self.texts("th"), row)) for row in self.cells("tbody tr")]

    def is_in_sight(self, selector):
        """Whether the visible element's middle is on the screen, and nothing covers it."""
        return self.script(
            """const e = [...document.querySelectorAll(arguments[0])]
                 .find((e) => e.checkVisibility());
               const {x, y, width, height} = e.getBoundingClientRect();
               return width > 0 && e.contains(
                 document.elementFromPoint(x + Math.min(width / 2, 40), y + height / 2));""",
            selector)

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

    def point_at(self, element, x, y, actions=None):
        """`x` is a share of its width, and `y` pixels from its top."""
        size = element.size
        return (actions or self.actions()).move_to_element_with_offset(
            element, int((x - 0.5) * size["width"]), int(y - size["height"] / 2))

    def click_at(self, element, x, y):
        self.point_at(element, x, y).click().perform()

    def drag(self, element, start, end):
        self.point_at(element, end, 5, self.point_at(element, start, 5).click_and_hold()
                      ).release().perform()

    def complaints(self):
        """Errors of scripts, and attempts to load anything."""
        if self.is_firefox:  # it has no log to ask for
            return self.script("return window.errors ?? []")
        return [entry["message"] for entry in self.driver.get_log("browser")]
