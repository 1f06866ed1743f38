"""Timing whole processes in alternation, and judging each figure against its target."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

RUNS = int(os.environ.get("BENCH_RUNS", "5"))
WEAVER = Path(sys.executable).with_name("weaver")
STOPWATCH = Path(__file__).with_name("stopwatch.py")


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""
    output: str = ""

    def __str__(self) -> str:
        if self.seconds < 0.005:
            return f"{self.seconds * 1000:.3f} ms"
        return f"{self.seconds:.{2 if self.seconds >= 0.1 else 3}f} s"

    def __add__(self, then: "Timing") -> "Timing":
        return Timing(self.seconds + then.seconds, max(self.megabytes, then.megabytes), then.output)


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    value: float
    limit: float | None
    """None for a figure that is only reported."""
    unit: str = "x"
    at_least: bool = False

    @property
    def is_met(self) -> bool:
        if self.limit is None:
            return True
        return self.value >= self.limit if self.at_least else self.value <= self.limit


def timed(folder: Path, *command: object) -> Timing:
    done = subprocess.run(
        list(map(str, (sys.executable, "-S", STOPWATCH, *command))),
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stdout}{done.stderr}")
    seconds, megabytes = map(float, done.stderr.splitlines()[-1].split())
    return Timing(seconds, megabytes, done.stdout)


def weaver(folder: Path, *arguments: object) -> Timing:
    return timed(folder, WEAVER, *arguments)


def load_in_full(folder: Path) -> Timing:
    """Time a load in which every object must run all of its code, so that no skip passes for speed.

    It is not given `--full`, because a user's load also pays for choosing its method.
    """
    timing = weaver(folder, "load", "--json")
    nodes = json.loads(timing.output)["nodes"]
    expect({node["method"] for node in nodes}, {"full"})
    return timing


def alternate(
    contenders: Mapping[str, Callable[[], Timing]], runs: int = RUNS
) -> dict[str, Timing]:
    """The median of each, taking turns so that a noisy moment falls on all alike."""
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(runs)]
    return {
        name: Timing(
            statistics.median(each[name].seconds for each in rounds),
            statistics.median(each[name].megabytes for each in rounds),
            rounds[-1][name].output,
        )
        for name in contenders
    }


def ratio(what: str, ours: Timing, base: Timing, limit: float | None) -> Figure:
    return Figure(what, f"{ours} against {base}", ours.seconds / base.seconds, limit)


def speed_up(what: str, ours: Timing, base: Timing, least: float) -> Figure:
    return Figure(what, f"{ours} against {base}", base.seconds / ours.seconds, least, at_least=True)


def restore(saved: Path, folder: Path) -> None:
    """Make `folder` a copy of `saved`. Parquet files are never changed, so links will do."""

    def copy(source: str, destination: str) -> None:
        (os.link if source.endswith(".parquet") else shutil.copy2)(source, destination)

    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(saved, folder, copy_function=copy)
    os.sync()  # or the next run would wait for these writes


def size(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"wrong result: {found!r}, where {wanted!r} was expected")


def show(figures: Sequence[Figure]) -> None:
    print("| What | Measured | Result | Target |\n|---|---|---|---|")
    for figure in figures:
        digits = "," if isinstance(figure.value, int) else ".2f"
        value = f"{figure.value:{digits}}{figure.unit}"
        print(f"| {figure.what} | {figure.measured} | {value} | {_describe_target(figure)} |")


def _describe_target(figure: Figure) -> str:
    if figure.limit is None:
        return "none"
    verdict = "" if figure.is_met else " **missed**"
    return f"at {'least' if figure.at_least else 'most'} {figure.limit:g}{figure.unit}{verdict}"
