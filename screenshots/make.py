"""Makes the pictures in this folder, by driving the real app through real runs.

    python screenshots/make.py runs --db DIR [--out DIR] [--small]    tunes on the best device, into DIR
    python screenshots/make.py results --db DIR [--out DIR]           from what `runs` has left in DIR
    python screenshots/make.py log [--out DIR]                        needs PoCL

A picture is left as it was if the run gives nothing to show in it.
"""

import argparse
import asyncio
import contextlib
import os
import re
import shutil
import site
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tuitune.cli.app import model_for
from tuitune.cli.arguments import parse
from tuitune.cli.selection import selection_of
from tuitune.display.results import gain_of
from tuitune.engine.service.control import Control
from tuitune.engine.store.folder import database_folder, databases_in
from tuitune.ui.app import TuituneApp

LARGE, SMALL = (160, 42), (80, 24)
EXAMPLES = Path(__file__).resolve().parent.parent / "docs" / "examples"
EARLY = Path("early", "first-round.tunedb")  # a copy of the database, to compare with
FORMS = "--form N --form L --form NN --form LN"
# The user's own kernel, and the library's behind it in the queue.
RUNS = (
    "--kernel convolution.toml --size 1024 --size 2048 --size 3072 --variants 110",
    f"--gemm --gemv --symv --syrk --trsm --float {FORMS} --form LLN --size 512 --size 1024 --size 2048 "
    "--variants 20 --budget 24s",
)
SMALL_RUNS = (
    "--kernel convolution.toml --size 256 --variants 4",
    "--gemv --float --form N --size 128 --size 256 --variants 8",
)
# A healthy driver gives the log nothing to show, so it gets a short run of its own. These flags make
# two names clash in some kernels, which PoCL then really fails to compile.
BROKEN_BUILDS = {"POCL_EXTRA_BUILD_FLAGS": "-Dx_rows=dots -Dpacked_a=packed_b"}
BROKEN_RUN = f"--gemv --symv --gemm --syrk --float {FORMS} --size 64 --variants 3"


class Camera:
    def __init__(self, pilot, folder):
        self.pilot, self.app, self.model, self.folder = pilot, pilot.app, pilot.app.model, folder

    async def until(self, condition):
        while not condition():
            await asyncio.sleep(0.05)

    def shows(self, words):
        return words in "".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        """Without waiting for the processor to fall idle, which it does not during a run."""
        for key in keys:
            self.app.simulate_key(key)
            await self.pilot.pause(0.05)

    async def take(self, name, size=LARGE):
        if self.app.size != size:
            await self.pilot.resize_terminal(*size)
        self.app.clear_notifications()
        for _ in range(3):  # a pane may change its height on being drawn
            self.app.repaint()
            await self.pilot.pause(0.02)
        picture = self.app.export_screenshot(title="tuitune", simplify=True)
        (self.folder / f"{name}.svg").write_text(compact(picture), encoding="utf-8")
        print(f"{name}.svg")


def solid(blocks):
    """A row of like blocks as a rectangle, since a font leaves gaps between their lines."""
    height = 25 * (ord(blocks[4]) - ord("▀")) / 8
    return (
        f'<rect {blocks[1]} y="{float(blocks[2]) + 6.5 - height:g}" width="{blocks[3]}" height="{height:g}"/>'
    )


def compact(picture):
    """With fonts that are at hand instead of one to download, and without what draws nothing."""
    picture = re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL)
    picture = picture.replace("Fira Code, monospace", '"DejaVu Sans Mono", Menlo, Consolas, monospace')
    picture = re.sub(r"<text[^>]*>(&#160;|\s)*</text>", "", picture)
    picture = re.sub(r'<clipPath id="[^"]*-line-.*?</clipPath>', "", picture, flags=re.DOTALL)
    picture = re.sub(r' clip-path="url\(#[^"]*-line-\d+\)"', "", picture)
    picture = re.sub(r'<rect fill="#17181c"[^>]*/>', "", picture).replace('fill="#292929"', 'fill="#17181c"')
    # Spaces must count, and a character must be one cell wide even where `textLength` is ignored.
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    picture = picture.replace("font-size: 20px;", "font-size: 20.264px; white-space: pre;")
    picture = re.sub(
        r'<text (class="[^"]*" x="[^"]*") y="([^"]*)" textLength="([^"]*)">([▁-█])\4*</text>', solid, picture
    )
    picture = re.sub(r"terminal-\d+", "t", picture).replace("&#160;", " ")
    return re.sub(r"\n\s+", "\n", picture)


@contextlib.asynccontextmanager
async def opened(words, options):
    with model_for(parse(words.split())) as model:
        async with TuituneApp(model, unicode=True).run_test(size=LARGE) as pilot:
            camera = Camera(pilot, options.out)
            await camera.until(lambda: model.machines[0].inventory and model.current.loaded)
            yield camera


async def start(camera, *picture):
    await camera.press("2")
    await camera.until(lambda: camera.shows("to go"))
    if picture:
        await camera.take(*picture)
    await camera.press("enter")
    await camera.until(lambda: camera.app.view.id == "run" and not camera.model.current.starting)


async def runs(options):
    own, library = SMALL_RUNS if options.small else RUNS
    async with opened(own, options) as camera:
        tracker = camera.model.current

        def has_come_to(percent, run):
            """By its cases or by its budget. The runs count from 0."""
            live, started = tracker.watch.live, tracker.database.started
            if not live or not tracker.figures.run_states:
                return not tracker.is_busy
            spent = 100 * live.seconds / started.budget if started.budget else 0
            is_second = not tracker.figures.run_states[0].case.origin
            return (is_second, max(spent, tracker.figures.run.percent)) >= (run, percent)

        await start(camera, "plan-spec", SMALL)
        camera.model.draft.selection = selection_of(parse(library.split()))
        await camera.until(lambda: tracker.watch.live)
        await start(camera, "plan", (140, 36))
        await camera.until(
            lambda: tracker.figures.gain and all(state.winner for state in tracker.figures.run_states)
        )
        (early := database_folder() / EARLY).parent.mkdir(exist_ok=True)
        shutil.copy(tracker.path, early)
        await camera.until(lambda: has_come_to(70, run=0))
        await camera.take("run")
        await camera.press("6")
        await camera.take("overview", (140, 34))
        await camera.press("3")
        await camera.take("run-80x24", SMALL)
        await camera.until(lambda: has_come_to(80, run=1))
        gains = [tally.gain or 0 for tally in tracker.figures.tallies]
        await camera.press("home", *["down"] * gains.index(max(gains)))
        await camera.take("run-library")
        await camera.until(lambda: not tracker.is_busy)
        await camera.take("summary", SMALL)
        await camera.press("1")
        await camera.take("devices")
        await camera.press("7")
        await camera.take("health", (120, 32))
        await camera.app.action_show("inspector", greatest_gain(tracker, "gemv" if options.small else "gemm"))
        await camera.press("escape", "b")
        for words in ("from  variant", "b again"):  # its first result, and its end
            await camera.until(lambda words=words: camera.shows(words))
            await camera.take("bench", (100, 24))


def greatest_gain(tracker, row=""):
    states = (state for state in tracker.database.cases.values() if state.case.row.startswith(row))
    return max(states, key=lambda state: (not state.case.origin, gain_of(state) or 0)).case


async def results(options):
    async with opened(f"inspect {databases_in(database_folder())[0]}", options) as camera:
        await camera.app.action_show("inspector", greatest_gain(camera.model.current))
        await camera.press("enter")
        await camera.take("inspector")
        await camera.app.action_show("inspector", greatest_gain(camera.model.current, "convolution"))
        await camera.take("inspector-80x24", SMALL)
        await camera.press("c")
        shutil.copy(database_folder() / EARLY, Path.home())
        await camera.pilot.press(*f"~/{EARLY.name}", "enter")
        await camera.until(lambda: camera.shows("Ratio"))
        await camera.press("s")
        await camera.take("compare", (100, 18))


async def log(options):
    os.environ.update(BROKEN_BUILDS)
    async with opened(f"{BROKEN_RUN} --device cpu", options) as camera:
        await start(camera)
        await camera.until(lambda: not camera.model.busy)
        await camera.press("4", "end")
        table = camera.app.query_one("#log-lines")
        while not table.selected[-1].variant and table.cursor:
            await camera.press("up")
        await camera.take("log", (160, 36))
        await camera.press("enter")
        await camera.take("log-entry", (160, 32))


def main():
    parts = {part.__name__: part for part in (runs, results, log)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--db", type=Path, help="a folder of databases to use, and keep")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="where the pictures go")
    parser.add_argument("--small", action="store_true", help="brief runs, to try this script on a CPU")
    options = parser.parse_args()
    options.out = options.out.resolve()
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        # In a home of its own, the database has the path that any user would see.
        os.environ |= {"PYTHONUSERBASE": site.getuserbase(), "HOME": home, "COLORTERM": "truecolor"}
        os.environ["TUITUNE_MEASURED_DEFAULTS"] = "0"  # as on a card for which none are shipped
        for name in [name for name in os.environ if re.search("^XDG_|_DB$|_STORAGE_PATH$|^NO_COLOR$", name)]:
            del os.environ[name]
        if options.db:
            options.db.mkdir(parents=True, exist_ok=True)
            database_folder().parent.mkdir(parents=True)
            database_folder().symlink_to(options.db.resolve())
        os.chdir(shutil.copytree(EXAMPLES, Path(home, "kernels")))
        try:
            asyncio.run(parts[options.part](options))
        finally:
            list(Control("stop").answer(database_folder()))


if __name__ == "__main__":
    main()
