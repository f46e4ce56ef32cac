"""Makes the pictures in this folder, by driving the real app through a real run.

    python screenshots/make.py [--db DIR] [--out DIR] [--device D] [SELECTION]

With `--db`, the run adds to that folder's database, and the folder is kept. A picture is left as it
was if the run gives nothing to show in it.
"""

import argparse
import asyncio
import contextlib
import os
import re
import site
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tuitune.cli.app import model_for
from tuitune.cli.arguments import parse
from tuitune.display.results import gain_of
from tuitune.engine.service.protocol import Command
from tuitune.engine.store.folder import database_folder
from tuitune.ui.app import TuituneApp

LARGE, SMALL = (148, 36), (80, 24)
SELECTION = (
    "--float --double --form N --form L --form NN --form LN --form LLN "
    "--size 128 --size 256 --size 512 --variants 20"
)
# A healthy driver gives the log nothing to show, so it gets a short run of its own. These flags make
# two names clash in some kernels, which PoCL then really fails to compile. Other drivers ignore them.
BROKEN_BUILDS = {"POCL_EXTRA_BUILD_FLAGS": "-Dx_rows=dots -Dpacked_a=packed_b"}
BROKEN_SELECTION = (
    "--gemv --symv --gemm --syrk --float --form N --form L --form NN --form LN --size 64 --variants 4"
)


class Camera:
    def __init__(self, pilot, folder):
        self.pilot, self.app, self.folder = pilot, pilot.app, folder

    async def until(self, condition):
        while not condition():
            await asyncio.sleep(0.1)

    async def take(self, name, size=LARGE):
        await self.pilot.resize_terminal(*size)
        self.app.clear_notifications()
        for _ in range(2):  # a pane may change its height on being drawn
            self.app.repaint()
            await self.pilot.pause()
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
async def running(words, folder, picture_of_plan=""):
    """The app, once two presses of Enter have started a run."""
    app = TuituneApp(model_for(parse(words)), unicode=True)
    async with app.run_test(size=LARGE) as pilot:
        camera = Camera(pilot, folder)
        await camera.until(lambda: app.model.inventory)
        await pilot.press("1", "enter")
        if picture_of_plan:
            await camera.take(picture_of_plan)
        await pilot.press("enter")
        tracker = app.model.current
        await camera.until(lambda: app.view.id != "plan" and not tracker.starting)
        try:
            yield camera, tracker
        finally:
            if tracker.watch.live:
                tracker.watch.send(Command("stop"))


async def tour(selection, device, folder):
    async with running(selection + device, folder, picture_of_plan="plan") as (camera, tracker):
        await show_run(camera, tracker)
        await camera.pilot.press("1")
        await camera.take("devices")
        await show_inspector(camera, tracker)
    if tracker.device.platform == "Portable Computing Language":
        os.environ.update(BROKEN_BUILDS)
        words = [*BROKEN_SELECTION.split(), *device, "--db", "~/broken"]
        async with running(words, folder) as (camera, tracker):
            await camera.until(lambda: not tracker.is_busy)
            await show_log(camera, tracker)


async def show_run(camera, tracker):
    def well_under_way():
        live = tracker.watch.live
        return live and tracker.figures.run.percent >= 90 and live.building

    await camera.until(lambda: well_under_way() or not tracker.is_busy)
    if tracker.is_busy:
        gains = [tally.gain or 0 for tally in tracker.figures.tallies]
        await camera.pilot.press("home", *["down"] * gains.index(max(gains)))
        await camera.take("run")
        await camera.take("run-80x24", SMALL)
    await camera.until(lambda: not tracker.is_busy)
    await camera.pilot.press("3")
    await camera.take("summary", SMALL)
    await camera.pilot.press("question_mark")
    await camera.take("keys", SMALL)
    await camera.pilot.press("escape")


async def show_log(camera, tracker):
    if tracker.logbook.failures:
        await camera.pilot.press("4", "end")
        table = camera.app.query_one("#log-lines")
        while not table.selected[-1].variant and table.cursor:
            await camera.pilot.press("up")
        await camera.take("log")
        await camera.pilot.press("enter")
        await camera.take("log-entry")
        await camera.pilot.press("escape")


async def show_inspector(camera, tracker):
    """At the case that has gained most."""
    best = max(tracker.database.cases.values(), key=lambda state: gain_of(state) or 0)
    await camera.app.action_show("inspector", best.case)
    await camera.pilot.press("5")
    await camera.take("inspector")
    await camera.pilot.press("escape")
    await camera.take("inspector-80x24", SMALL)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--db", type=Path, help="a folder of databases to use, and keep")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent, help="where the pictures go")
    parser.add_argument("--device", help="as for tuitune")
    options, selection = parser.parse_known_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as home:
        # In a home of its own, the database has the path that any user would see.
        os.environ |= {"PYTHONUSERBASE": site.getuserbase(), "HOME": home, "COLORTERM": "truecolor"}
        for name in (
            "TUITUNE_DB",
            "CLBLAS_STORAGE_PATH",
            "AMD_CLBLAS_STORAGE_PATH",
            "XDG_DATA_HOME",
            "NO_COLOR",
        ):
            os.environ.pop(name, None)
        if options.db:
            options.db.mkdir(parents=True, exist_ok=True)
            database_folder().parent.mkdir(parents=True)
            database_folder().symlink_to(options.db.resolve())
        device = ["--device", options.device] if options.device else []
        asyncio.run(tour(selection or SELECTION.split(), device, options.out))


if __name__ == "__main__":
    main()
