"""Opens pages as local files in headless Chromium, and notes all that they should not do."""

import os
import shutil
from contextlib import contextmanager

import pytest

PATIENCE_MS = 180_000  # a loaded machine is not a failure
WIDE, NARROW = 1280, 400
QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
)


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(
        filter(None, map(shutil.which, (os.environ.get("BENCH_CHROMIUM", ""), *names))), None
    )


@contextmanager
def chromium():
    path = find_chromium()
    if path is None:
        reason = "no browser: install chromium, or set BENCH_CHROMIUM to one"
        (pytest.fail if os.environ.get("BENCH_REQUIRE_BROWSER") else pytest.skip)(reason)
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path,
            args=QUIET,
            chromium_sandbox=os.geteuid() != 0,  # It will not start as root with its sandbox.
            timeout=PATIENCE_MS,
        )
        yield browser
        browser.close()


class Tab:
    """One page, drawn. `problems` gathers console errors, exceptions, dialogs and requests."""

    def __init__(self, browser, path, theme="light"):
        self.problems = []
        self.address = path.as_uri()
        self.page = page = browser.new_page(
            viewport={"width": WIDE, "height": 900}, color_scheme=theme, offline=True
        )
        page.set_default_timeout(PATIENCE_MS)
        own = (self.address, "data:", "blob:")
        page.on("console", lambda line: self._note(line.type in ("error", "warning"), line.text))
        page.on("pageerror", lambda error: self._note(True, error.stack))
        page.on("request", lambda request: self._note(not request.url.startswith(own), request.url))
        page.on("dialog", lambda dialog: (self._note(True, dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        assert self.problems == []
        page.wait_for_selector("html[data-drawn]")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.page.close()
        assert self.problems == []

    def _note(self, is_problem, text):
        if is_problem:
            self.problems.append(text)

    def open(self, fragment=""):
        """Loads the page afresh, as a link with this fragment would."""
        self.page.goto("about:blank")
        self.page.goto(self.address + fragment)
        self.page.wait_for_selector("html[data-drawn]")

    def follow(self, fragment=""):
        """Changes only the fragment, as editing the address would. With none, the page resets."""
        self.page.evaluate("fragment => { location.hash = fragment }", fragment or "#")

    def fragment_with(self, text):
        """Waits until the address holds this text, and returns its fragment."""
        assert self.settles(lambda: text in self.page.evaluate("location.hash"))
        return self.page.evaluate("location.hash")

    @contextmanager
    def narrow(self):
        """Gives the page a phone's width for a while."""
        self._resize(NARROW)
        try:
            yield
        finally:
            self._resize(WIDE)

    def _resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 900})
        # A browser tells a page of its new size before it draws the next frame.
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def cut_off(self):
        """Lists what a reader cannot see without scrolling sideways, apart from tables' columns."""
        return self.page.evaluate(
            """() => {
                const root = document.documentElement;
                const found = root.scrollWidth > innerWidth ? ["the page"] : [];
                for (const figure of document.querySelectorAll("figure:not(.empty)")) {
                    const frame = figure.getBoundingClientRect();
                    for (const part of figure.querySelectorAll(".chart, .chart text, .tooltip")) {
                        const {left, right, width} = part.getBoundingClientRect();
                        if (width && (left < frame.left || right > frame.right)) {
                            found.push(`${figure.id}: ${part.textContent.slice(0, 40)}`);
                        }
                    }
                }
                return found;
            }"""
        )

    def drag(self, figure, start, end):
        """Drags the mouse across a chart, between two shares of its width."""
        self.page.locator(f"#{figure} .chart").scroll_into_view_if_needed()
        box = self.page.locator(f"#{figure} .nsewdrag").first.bounding_box()
        middle = box["y"] + box["height"] / 2
        self.page.mouse.move(box["x"] + box["width"] * start, middle)
        self.page.mouse.down()
        self.page.mouse.move(box["x"] + box["width"] * end, middle, steps=2)
        self.page.mouse.up()

    def settles(self, holds):
        """Waits for a condition, since Plotly answers the mouse and keys a little later."""
        for _ in range(600):
            if holds():
                return True
            self.page.wait_for_timeout(50)
        return False

    def text(self, selector):
        return " ".join(self.page.text_content(selector).split())

    def column(self, listing, number):
        """The texts of a listing's column, counted from 1, in the rows that are shown."""
        selector = f"#{listing} tbody tr:not([hidden]) td:nth-child({number})"
        return self.page.locator(selector).all_text_contents()

    def traces(self, figure):
        """What a chart was given, by trace name."""
        data = self.page.eval_on_selector(f"#{figure} .chart", "chart => chart.data")
        return {trace.get("name"): trace for trace in data}

    def view_ns(self, figure="timeline"):
        """What a timeline's axis says that it shows."""
        axis = self.page.eval_on_selector(f"#{figure} .chart", "chart => chart.layout.xaxis")
        unit = axis["title"]["text"].removeprefix("Time (").removesuffix(")")
        return [end * {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}[unit] for end in axis["range"]]

    def outline_ns(self):
        """The stretch that the timeline outlines."""
        layout = self.page.eval_on_selector("#timeline .chart", "chart => chart.layout")
        unit_ns = self.view_ns()[1] / layout["xaxis"]["range"][1]
        [shape] = layout["shapes"]
        return [shape["x0"] * unit_ns, shape["x1"] * unit_ns]

    def charts(self):
        """For each chart that is drawn: its axis titles, and all its text."""
        return self.page.eval_on_selector_all(
            "figure:not(.empty) .chart",
            """charts => charts.map(chart => ({
                titles: [...chart.querySelectorAll(".infolayer [class$=title] text")]
                    .map(title => title.textContent),
                text: [...chart.querySelectorAll("text")].map(each => each.textContent).join(" "),
            }))""",
        )

    def foreign_elements(self):
        """How many pictures and links the content has. Only markup in a name could make one."""
        return self.page.evaluate("document.querySelectorAll('img, main a[*|href]').length")
