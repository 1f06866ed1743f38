"""The dashboard of a large estate with a long history, against that of a small and new one."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import many
from harness import WEAVER, Figure, Timing, alternate, expect, load_in_full, ratio, weaver
from playwright.sync_api import Page
from services.chromium import chromium

SIZES = {"large": (3_000, 34), "small": (30, 1)}
"""Objects, and loads of them all."""
# Each action returns once what it waits for has been painted.
ACT = """async ([address, text, selector]) => {
  const began = performance.now();
  if (address) location.hash = address;
  else Object.assign(byId("search"), { value: text }).dispatchEvent(new Event("input"));
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
  await new Promise(requestAnimationFrame);
  return [performance.now() - began, document.querySelector(selector).textContent];
}"""
ACTIONS = {
    "search": (None, "t2", "#results:not([hidden]) b", "S.t2"),
    "focus in Lineage": ("#/lineage?focus=Warehouse/Many/S.t25", "", ".panel h2", "S.t25"),
    "opening an object": ("#/object?id=Warehouse/Many/S.t25", "", "h1.named", "S.t25"),
    "opening Overview": ("#/", "", ".headline .toned", "Green"),
}


def figures(scratch: Path, data: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        browser, pages = stack.enter_context(chromium()), {}
        for name, (objects, loads) in SIZES.items():
            many.project(scratch / name, objects)
            weaver(scratch / name, "build")
            load_in_full(scratch / name)
            many.repeat_history(scratch / name, loads)
        for name in SIZES:
            pages[name] = browser.new_page(), stack.enter_context(_served(scratch / name))
        for what, action in ACTIONS.items():
            found = alternate({name: partial(_act, *pages[name], *action) for name in SIZES})
            text = f"Dashboard of 3,000 objects and 102,000 Log rows, to one of 30: {what}"
            yield ratio(text, *found.values(), 3)


@contextmanager
def _served(project: Path) -> Iterator[str]:
    command = [WEAVER, "dashboard", "--port", "0"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


def _act(page: Page, url: str, address: str, text: str, selector: str, wanted: str) -> Timing:
    """From a page that has just been opened, so that the browser has kept nothing."""
    page.goto("about:blank")
    page.goto(f"{url}#/runs")
    page.wait_for_selector("tbody")
    milliseconds, shown = page.evaluate(ACT, [address, text, selector])
    expect(shown, wanted)
    return Timing(milliseconds / 1000, 0)
