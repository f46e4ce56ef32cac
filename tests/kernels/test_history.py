"""What a change to a family costs the users who have tuned it."""

import shutil

import pytest

from tests.engine.made_up import GPU, case, tuned, variants, write
from tests.kernels.known_devices import H100
from tuitune.engine.libraries.blas.cases import problem_of
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.libraries.lookup import Lookup
from tuitune.engine.planning.plan import Request, is_satisfied, plan_records
from tuitune.engine.sharing import exports
from tuitune.engine.sharing.imports import read_import_file
from tuitune.engine.store import logfile
from tuitune.engine.store.database import Database
from tuitune.engine.store.records import Trial
from tuitune.kernels import catalog, history, stamps
from tuitune.kernels.history import Added, Renamed, upgraded
from tuitune.kernels.level2.gemv import GemvRows
from tuitune.kernels.model import sources
from tuitune.kernels.model.call import dense_call
from tuitune.kernels.model.family import Values
from tuitune.kernels.model.variant import Variant, family_of

CASE = case("sgemv N 4096x4096")
_, WINNER, BANNED = variants(CASE, 3)
ROWS = next(family for family in catalog.FAMILIES if isinstance(family, GemvRows))


def forget():
    for cached in (
        sources.read_source,
        sources.code_of,
        stamps._code_hash,
        stamps.stamp_of,
        logfile._variant,
    ):
        cached.cache_clear()


@pytest.fixture
def release(monkeypatch):
    """Makes a later release, in which these families stand in for `rows`."""

    def release(*families, changes=(), same_results=None):
        others = [family for family in catalog.FAMILIES if family is not ROWS]
        monkeypatch.setattr(catalog, "FAMILIES", [*others, *families])
        monkeypatch.setattr(history, "PARAMETER_CHANGES", list(changes))
        monkeypatch.setattr(history, "SAME_RESULTS", same_results or {})
        forget()

    yield release
    monkeypatch.undo()
    forget()


@pytest.fixture
def edit_source(release, tmp_path, monkeypatch):
    copy = shutil.copytree(sources._ROOT, tmp_path / "kernels")
    monkeypatch.setattr(sources, "_ROOT", copy)

    def edit(name, old, new, saved_as=None):
        text = (copy / name).read_text()
        assert old in text
        (copy / (saved_as or name)).write_text(text.replace(old, new))
        forget()

    return edit


@pytest.fixture
def path(db):
    return write(db, *tuned(CASE, WINNER), Trial(4.0, CASE.key, BANNED, "crash")).path


def is_stale(db):
    choice = Lookup(db, GPU).choose(problem_of(CASE))
    assert choice.source == "tuned"
    return choice.stale


def launches(variant):
    return catalog.Catalog(GPU).launches(dense_call(problem_of(CASE)), variant)


class Grown(GemvRows):
    """`vectors` is called `loads`, and `unroll` is new."""

    specimen = Variant.of("", ROWS.specimen).parameters | {"loads": 2, "unroll": 1}

    def choices(self, target):
        choices = super().choices(target)
        return {"loads": choices.pop("vectors"), "unroll": (1, 2)} | choices

    def constraints(self, v, target):
        return super().constraints(self._as_before(v), target)

    def guesses(self, target, problem):
        for guess in super().guesses(target, problem):
            yield {"loads": guess.pop("vectors"), "unroll": 2} | guess

    def launches(self, v, target, call):
        return super().launches(self._as_before(v), target, call)

    def _as_before(self, v):
        values = dict(vars(v))
        return Values(**values | {"vectors": values.pop("loads")})


def test_a_family_gains_and_renames_a_parameter_and_users_keep_everything(db, path, tmp_path, release):
    before = launches(Variant.parse(WINNER))
    files = [tmp_path / f"winners{ending}" for ending in (".msgpack", ".json", ".csv")]
    for file in files:
        file.write_bytes(exports.encode(exports.exportable([Database.read(path)]), file.suffix))
    grown, old_stamp = Grown(), stamps.stamp_of(ROWS, "gemv")
    changes = Renamed("rows", "vectors", "loads"), Added("rows", "unroll", 1)
    release(grown, changes=changes, same_results={stamps.stamp_of(grown, "gemv"): (old_stamp,)})

    choice, database = Lookup(db, GPU).choose(problem_of(CASE)), Database.read(path)
    assert (choice.source, choice.stale) == ("tuned", False)
    assert choice.variant.parameters["loads"] == Variant.parse(WINNER).parameters["vectors"]
    for old, new in zip(before, launches(choice.variant), strict=True):
        assert new._replace(program=None) == old._replace(program=None)
        assert set(new.program.macros) - {
            ("UNROLL", 1),
            ("LOADS", choice.variant.parameters["loads"]),
        } == set(old.program.macros)
    for file in (*files, path):
        [imported] = read_import_file(file)
        assert [entry.offer.variant for entry in imported.entries] == [str(choice.variant)]

    assert is_satisfied(database, Request((CASE,), 2), BuiltinKernels(GPU))
    state = write(db, *plan_records(database, Request((CASE,), 9), BuiltinKernels(GPU))).cases[CASE.key]
    assert len(state.trials) == 3 and list(state.banned) == [upgraded(BANNED)] != [BANNED]
    assert all(BuiltinKernels(GPU).accepts(CASE, variant) for variant in state.trials)


def test_changes_apply_in_order_once_and_only_to_their_own_variants(release):
    release(changes=[Renamed("f", "a", "b"), Added("f", "a", 7), Added("f", "leaf_pad", 0, beside="leaf")])
    assert upgraded("f a=1") == upgraded("f a=7 b=1") == "f a=7 b=1"
    assert upgraded("f b=1 leaf=2") == "f a=7 b=1 leaf=2 leaf_pad=0"
    assert upgraded("f a2=3 a_b=4") == str(Variant.of("f", {"a": 7, "a2": 3, "a_b": 4}))
    assert [upgraded(text) for text in ("g a=1", "f a=x", "")] == ["g a=1", "f a=x", ""]


def test_a_comment_a_moved_file_and_another_familys_code_leave_a_winner_fresh(db, path, edit_source, release):
    edit_source(
        "level2/gemv_rows.cl", "\n\n", "\n\n  // A remark.\n/* And\nanother. */\n", saved_as="moved.cl"
    )
    edit_source("level2/gemv_columns.cl", "const int", "const long")
    release(type("Moved", (GemvRows,), {"files": ("level2/level2.cl", "moved.cl")})())
    assert not is_stale(db)


@pytest.mark.parametrize("name", ["level2/gemv_rows.cl", "model/arithmetic.cl", "steps/combine.cl"])
def test_a_change_to_code_that_it_launches_makes_a_winner_stale(db, path, edit_source, name):
    edit_source(name, "const int" if "arith" not in name else "const long", "const uint")
    assert is_stale(db)


def test_a_change_to_its_launches_makes_a_winner_stale_and_lifts_its_bans(db, path, release):
    release(type("Wider", (GemvRows,), {"coverage": lambda self, v, target: (1, 1)})())
    assert is_stale(db)
    state = write(db, *plan_records(Database.read(path), Request((CASE,)), BuiltinKernels(GPU))).cases[
        CASE.key
    ]
    assert (state.trials, state.banned, state.winner.variant) == ({}, {}, WINNER)


def test_a_new_family_leaves_the_others_results_as_they_are(db, path, release):
    release(ROWS, type("New", (GemvRows,), {"name": "new"})())
    assert not is_stale(db)
    state = write(db, *plan_records(Database.read(path), Request((CASE,), 9), BuiltinKernels(GPU))).cases[
        CASE.key
    ]
    assert (len(state.trials), list(state.banned)) == (3, [BANNED]) and "new=" in state.stamp.source


def test_a_change_to_one_family_drops_only_its_own_trials(db, edit_source):
    double, kernels = case("dgemm NN 1024x1024x1024"), BuiltinKernels(H100)
    portable = str(kernels.catalog.defaults(problem_of(double))[-1])
    database = write(db, *tuned(double, portable, device=H100), device=H100)
    edit_source("level3/mma.cl", "const int", "const uint")
    assert not Lookup(db, H100).choose(problem_of(double)).stale
    state = write(db, *plan_records(database, Request((double,)), kernels), device=H100).cases[double.key]
    assert list(map(family_of, state.trials)) == ["tiled"] and not state.is_settled()


def test_the_history_speaks_only_of_todays_stamps():
    """If this fails, a family has changed: see docs/extending.md."""
    today = {stamps.stamp_of(family, routine) for family in catalog.FAMILIES for routine in family.routines}
    assert history.SAME_RESULTS.keys() <= today
