"""The app's own themes, the colours that any theme gives to text, and the choice that is remembered."""

import contextlib
from pathlib import Path

import platformdirs
from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

# The greys are nearly neutral, so that they stay grey when rounded to 256 colours.
DARK = Theme(
    name="tuitune",
    primary="#6fc3df",
    secondary="#7aa2f7",
    accent="#c9a0f0",
    warning="#e9c46a",
    error="#f2777a",
    success="#8fd67f",
    foreground="#d8dae0",
    background="#17181c",
    surface="#17181c",
    panel="#24252b",
    variables={"border-blurred": "#4a4d59"},
)
LIGHT = Theme(
    name="tuitune-light",
    dark=False,
    primary="#086a8c",
    secondary="#2f5bc4",
    accent="#8237b8",
    warning="#8a5a00",
    error="#c0272d",
    success="#22722a",
    foreground="#1c1d22",
    background="#fbfbfc",
    surface="#fbfbfc",
    panel="#e6e7eb",
    variables={"border-blurred": "#aeb0b8"},
)
OWN = DARK, LIGHT
_ROLES = "error", "success", "warning", "secondary", "accent", "primary"  # as red to cyan are numbered
_palettes: dict[str, TerminalTheme] = {}


def palette(theme: Theme) -> TerminalTheme:
    """What the terminal's colour names stand for. Textual's themes have shades of their own for text."""
    if theme.name not in _palettes:
        shades = vars(theme) if theme in OWN else theme.to_color_system().generate()
        roles = _ROLES if theme in OWN else [f"text-{role}" for role in _ROLES]
        colours = [Color.parse(shades[name]).rgb for name in ("background", *roles, "foreground")]
        _palettes[theme.name] = TerminalTheme(colours[0], colours[-1], colours)
    return _palettes[theme.name]


def remembered() -> str:
    try:
        return _file().read_text(errors="replace").strip()
    except OSError:
        return ""


def remember(name: str) -> None:
    with contextlib.suppress(OSError):  # the theme then lasts until the app ends
        _file().parent.mkdir(parents=True, exist_ok=True)
        _file().write_text(f"{name}\n")


def _file() -> Path:
    return platformdirs.user_config_path("tuitune") / "theme"
