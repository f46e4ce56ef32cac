"""How a run's winners stand to the host's BLAS."""

from collections.abc import Iterable
from statistics import geometric_mean

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.comparison import ratio_text
from tuitune.display.drawing import Row
from tuitune.engine.benchmark.comparison import BUSY_HOST, ratio_of
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Ended


def _ratios(ended: Ended | None, states: Iterable[CaseState]) -> dict[str, float]:
    """Each winner's rate over the host's, for the cases on which the host was timed."""
    rates = ended.host.gflops if ended and ended.host else {}
    winners = (state.winner for state in states if state.winner)
    ratios = {
        one.case.key: ratio_of(rates.get(one.case.key), one.case.gflops(one.seconds)) for one in winners
    }
    return {key: ratio for key, ratio in ratios.items() if ratio}


def host_rows(ended: Ended | None, states: Iterable[CaseState]) -> list[Row]:
    if not (ended and ended.host and (ratios := _ratios(ended, states))):
        return []
    text = Text.assemble(ratio_text(geometric_mean(ratios.values())), f" the rate of {ended.host.blas}")
    worst, best = min(ratios, key=ratios.__getitem__), max(ratios, key=ratios.__getitem__)
    if len(ratios) > 1:
        text += Text.assemble(f" on average over {formatting.count(len(ratios), 'case')}, from ")
        text += Text.assemble(ratio_text(ratios[worst]), f" on {worst} to ", ratio_text(ratios[best]))
    text.append(f" on {best}, without copies")
    if ended.host.load >= BUSY_HOST:
        text.append(f"; but other programs had {min(ended.host.load, 1):.0%} of its cores", "yellow")
    return [("Host", text.append("; see `tuitune bench`"))]


def host_facts(ended: Ended | None, states: Iterable[CaseState]) -> dict[str, object]:
    """For JSON."""
    if not (ended and ended.host and (ratios := _ratios(ended, states))):
        return {}
    mean = geometric_mean(ratios.values())
    return {
        "against_host": {"blas": ended.host.blas, "load": ended.host.load, "ratio": mean, "ratios": ratios}
    }
