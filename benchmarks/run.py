"""Run every benchmark on one thread, and rewrite the tables and the figure of the Performance page."""

import os

os.environ |= dict.fromkeys(
    ["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS", "RAYON_NUM_THREADS"], "1"
)

import platform
import re
import sys
from importlib.metadata import version
from pathlib import Path

import fits
import lasso
import matplotlib.pyplot as plt
import motif
import numpy as np
import startup
import wide
from tools import HERE, PEERS, Row, install_peers

PAGE = HERE.parent / "nbs" / "guide" / "performance.md"


def duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])


def ratio(row: Row) -> float:
    return row["our_seconds"] / row["peer_seconds"]


def aim(value: float, limit: float | None, unit: str = "") -> str:
    return "" if limit is None else f"{limit:g}{unit}" + (", **missed**" if value > limit else "")


def comparisons(rows: list[Row]) -> str:
    lines = [
        [
            r["work"],
            r["peer"],
            duration(r["peer_seconds"]),
            duration(r["our_seconds"]),
            f"{ratio(r):.2g}",
            aim(ratio(r), r["target"]),
        ]
        for r in rows
    ]
    mean = np.exp(np.mean([np.log(ratio(r)) for r in rows if r["peer"] == "glmm" and r["target"]]))
    lines.append(["Geometric mean of the four large fits", "glmm", "", "", f"{mean:.2g}", aim(mean, 1)])
    return table(["Work", "Peer", "Peer's time", "lmmkit", "Ratio", "Aim"], lines)


def draw(rows: list[Row]) -> None:
    shown = [r for r in rows if r["target"]][::-1]
    figure, ax = plt.subplots(figsize=(9, 0.9 + 0.27 * len(shown)), layout="constrained")
    labels = [f"{r['work']} / {r['peer']}" for r in shown]
    ax.plot([ratio(r) for r in shown], labels, "o", label="measured")
    ax.plot([r["target"] for r in shown], labels, "k|", ms=10, label="aim")
    ax.axvline(1, color="0.7", zorder=0)
    ax.set(xscale="log", xlabel="lmmkit's time over the peer's")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.grid(axis="y", color="0.92")
    ax.legend(loc="lower right")
    figure.savefig(PAGE.with_suffix(".png"), dpi=90)


def machine() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    ours = [
        f"{name} {version(name)}" for name in ("numpy", "scipy", "numba", "pandas", "scikit-learn", "glmm")
    ]
    theirs = sorted(
        re.findall(r"r-(glmnet|lme4|glmmtmb)-([\w.]+)-", " ".join(os.listdir(PEERS / "r" / "conda-meta")))
    )
    packages = ", ".join(ours + [f"{name} {number.replace('_', '-')}" for name, number in theirs])
    processor = model[1] if model else platform.processor()
    system = f"{processor}, {os.cpu_count()} cores, {platform.system()}"
    return f"Measured on {system}, with Python {platform.python_version()}, {packages}."


def measure(part: str) -> str:
    """The Markdown for one part of the page."""
    if part == "peers":
        draw(rows := lasso.run() + fits.run() + motif.run())
        return comparisons(rows)
    if part == "wide":
        lines = [[r["work"], duration(r["our_seconds"]), f"{r['megabytes']:,.0f} MB"] for r in wide.run()]
        return table(["Work", "Time", "Peak memory"], lines)
    if part == "startup":
        lines = [
            [r["work"], duration(r["our_seconds"]), aim(r["our_seconds"], r.get("limit"), " s")]
            for r in startup.run()
        ]
        return table(["Work", "Time", "Aim"], lines)
    return machine()


if __name__ == "__main__":
    install_peers()
    for part in sys.argv[1:] or ["machine", "peers", "wide", "startup"]:
        print(text := measure(part), end="\n\n", flush=True)
        before, _, after = PAGE.read_text(encoding="utf-8").split(mark := f"<!-- {part} -->")
        PAGE.write_text(f"{before}{mark}\n\n{text}\n\n{mark}{after}", encoding="utf-8")
