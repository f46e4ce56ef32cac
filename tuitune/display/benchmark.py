"""A benchmark's results in words, for `tuitune bench` and the app."""

import math
from collections.abc import Sequence
from statistics import geometric_mean

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.comparison import ratio_text
from tuitune.display.drawing import Row
from tuitune.engine.benchmark.messages import CLBLAST, HOST, Crossover, News, Result

NO_PEER = "a kernel of your own has no peer to be timed beside"
_TITLES = {HOST: "host", CLBLAST: "CLBlast"}
_LEGEND = {
    "x host": "times the peer's rate, on arrays that stay on the device",
    "of peak": "of what the device's arithmetic or (m) its memory allows",
    "wins from": "the size from which it beats the host with the copies included",
}
_MOST_WARNINGS = 20
_BEYOND_MEMORY = 1.1  # of its peak, which only a cache can give


class Board:
    """What a benchmark has found so far."""

    def __init__(self) -> None:
        self.peers: dict[str, str] = {}
        self.results: list[Result] = []
        self.warnings: list[str] = []
        self.doing = "starting"

    def take(self, news: News) -> list[str]:
        """Returns the warnings that are new."""
        self.peers = self.peers or news.peers or {}
        warnings = [news.warning]
        if news.case:
            self.doing = f"{news.case}: timing {_title(news.timing)}"
        if result := news.result:
            self.results.append(result)
            warnings += (f"{result.case}: {trouble}" for trouble in (result.error, result.note) if trouble)
        fresh = [warning for warning in warnings if warning and warning not in self.warnings]
        self.warnings = [*self.warnings, *fresh][-_MOST_WARNINGS:]
        return fresh

    @property
    def headings(self) -> list[str]:
        peers = (f"x {_title(peer)}" for peer in self.peers)
        return ["case", "GFLOP/s", *peers, "of peak", "wins from", "variant"]

    def cells(self, result: Result) -> list[Text]:
        return [
            Text(result.case),
            Text(formatting.rate(result.gflops)),
            *(ratio_text(result.against(peer)) for peer in self.peers),
            Text(_share(result)),
            Text(_wins_from(result.crossover)),
            Text("failed", "red") if result.error else Text(result.source, "dim"),
        ]

    def summary(self) -> list[Row]:
        """With the legend."""
        results = self.results
        rows = details(results[0]) if len(results) == 1 else []
        for peer, description in self.peers.items():
            rows += _standing(peer, description, results)
        if untuned := sum(result.source == "default" for result in results):
            rows.append(
                ("Untuned", f"{formatting.count(untuned, 'case')} ran on a default; tuning may gain more")
            )
        legend = _LEGEND if any(result.gflops for result in results) else {}
        return rows + [(heading, Text(text, "dim")) for heading, text in legend.items()]


def details(result: Result) -> list[Row]:
    """Of one case."""
    rates = {"tuitune": result.gflops, "with copies": result.with_copies}
    rates |= {_title(peer): rate for peer, rate in result.peers.items()} | {"peak": result.peak}
    text = ", ".join(f"{name} {formatting.rate(rate)}" for name, rate in rates.items() if rate)
    return [("GFLOP/s", text)] if text else []


def _standing(peer: str, description: str, results: Sequence[Result]) -> list[Row]:
    ratios = [ratio for result in results if (ratio := result.against(peer)) and 0 < ratio < math.inf]
    if not ratios:
        return []
    over = f" on average over {formatting.count(len(ratios), 'case')}" * (len(ratios) > 1)
    text = Text.assemble(ratio_text(geometric_mean(ratios)), f" its rate{over}", (f" ({description})", "dim"))
    return [(formatting.capitalised(_title(peer)), text)]


def _title(peer: str) -> str:
    return _TITLES.get(peer, peer)


def _share(result: Result) -> str:
    if not (share := result.peak_share):
        return "- "
    if result.bound == "memory":
        return "cached " if share > _BEYOND_MEMORY else f"{share:.0%}m"
    return f"{min(share, 99):.0%} "


def _wins_from(crossover: Crossover | None) -> str:
    if not crossover:
        return "-"
    return f"{crossover.size:,}" if crossover.size else f"> {crossover.largest:,}"
