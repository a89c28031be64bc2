"""Times the HTML page of a long trace: html_page.py BUILD TRACE_FOLDER"""

import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

MOST_BYTES, MOST_SECONDS = 10_000_000, 2
PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def seconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def write(form):
    command = [build / "bin/oomtrace-replay", "--format", form, "-o", folder / f"report.{form}"]
    subprocess.run([*command, folder], check=True)


def load(page):
    page.goto(html.as_uri())
    page.wait_for_selector("#tensors tbody tr")
    page.evaluate(PAINTED)


def click(page, x):
    page.mouse.click(x, page.locator("#chart").bounding_box()["y"] + 50)
    page.evaluate(PAINTED)


build, folder = (Path(argument).resolve() for argument in sys.argv[1:])
html = folder / "report.html"
as_json, as_html = seconds(write, "json"), seconds(write, "html")
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    openings = []
    for _ in range(5):
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")
        openings.append(seconds(load, page))
        metrics = session.send("Performance.getMetrics")["metrics"]
        (busy,) = (metric["value"] for metric in metrics if metric["name"] == "ProcessTime")
        clicks = [seconds(click, page, x) for x in range(200, 700, 100)]
        resolution = page.inner_text("#resolution")
        page.close()

trace_bytes = sum(path.stat().st_size for path in folder.glob("*/*.oomtrace"))
page_bytes, opening = html.stat().st_size, statistics.median(openings)
print(f"trace     {trace_bytes / 1e6:6.1f} MB")
print(f"page      {page_bytes / 1e6:6.1f} MB  {page_bytes / trace_bytes:.1%} of the trace")
print(f"written   {as_html:6.2f} s   {as_html / as_json:.1f}x the JSON report's time")
print(f"opens     {opening:6.2f} s   median of 5; the slowest took {max(openings):.2f} s")
print(f"its CPU   {busy:6.2f} s   in the page's process")
print(f"a click   {statistics.median(clicks):6.2f} s")
print(resolution)
if page_bytes >= MOST_BYTES or opening >= MOST_SECONDS:
    sys.exit(f"The page should be under {MOST_BYTES / 1e6:.0f} MB and open in {MOST_SECONDS} s.")
