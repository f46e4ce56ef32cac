"""A variant's parameters, and the spread of its trial, in words."""

from rich.text import Text

from tuitune.display import formatting
from tuitune.display.drawing import Row
from tuitune.engine.parameters import parameters_of
from tuitune.engine.store.records import Trial
from tuitune.kernels.meanings import MEANINGS
from tuitune.kernels.model.variant import family_of


def explained(variant: str) -> list[Row]:
    """Each parameter with its value, and what it does. Those of a user's own kernel have no words."""
    meanings = MEANINGS.get(family_of(variant), {})
    return [
        (f"{name}={value}", Text(meanings.get(name, ""))) for name, value in parameters_of(variant).items()
    ]


def spread_text(trial: Trial) -> str:
    """Empty for a single call, and for trials from before spreads were kept."""
    if trial.spread is None or not 0 <= trial.spread < 100:
        return ""
    return f"±{trial.spread:.1%}" if trial.spread < 0.0995 else f"±{trial.spread:.0%}"


def spread_words(trial: Trial) -> str:
    calls = formatting.count(trial.calls, "call") if trial.calls else ""
    return f"{spread} over {calls}" if (spread := spread_text(trial)) and calls else calls
