import pytest

from tests.engine.made_up import GPU, KERNELS, case, tuned, variants, write, writer_in
from tuitune.engine.libraries.builtin import BuiltinKernels
from tuitune.engine.planning.plan import Request, is_satisfied, plan_records
from tuitune.engine.store.database import CaseState
from tuitune.engine.store.records import Offer, Planned, Seed, Started, Trial, Winner
from tuitune.engine.tuning.agenda import Agenda

CASE, NEIGHBOUR = case(), case("sgemm NN 2048x2048x2048")
DEFAULT, *OTHERS = variants(CASE, 60)
STAMP = KERNELS.stamp(CASE)


def run(writer, cases, count, goal=40):
    """The next trials of a run that starts now, with rematches that the default wins."""
    agenda, made = Agenda(writer.database, KERNELS, [one.key for one in cases], goal), []
    for _ in range(count):
        state, variant = agenda.next_trial({}, 1)
        writer.write(Trial(0, state.case.key, variant, "ok", 1 + len(state.trials) % 7))
        if due := agenda.due_for_rematch():
            writer.write(Winner(0, due.case, agenda.default(due), 1, 1, STAMP, len(due.trials)))
        made.append((state.case.key, variant))
    return made


def tried(writer, count):
    return [variant for _, variant in run(writer, [CASE], count)]


def test_every_case_gets_its_first_trials_in_the_plans_order_before_any_goes_deep(db):
    with writer_in(db) as writer:
        writer.write(Planned(CASE, 40, STAMP), Planned(NEIGHBOUR, 40, STAMP))
        made = run(writer, [NEIGHBOUR, CASE], 13)
    assert [key for key, _ in made] == [NEIGHBOUR.key] * 6 + [CASE.key] * 6 + [NEIGHBOUR.key]
    assert made[6][1] == DEFAULT and len(set(made)) == 13


@pytest.mark.parametrize(("named", "second_round"), [(False, [0, 2, 1]), (True, [0, 1, 2])])
def test_after_the_first_round_a_forms_default_sizes_go_together(db, named, second_round):
    cases = [one._replace(named=named) for one in (CASE, case("sgemm NT 4096x4096x4096"), NEIGHBOUR)]
    with writer_in(db) as writer:
        writer.write(*(Planned(one, 7, STAMP) for one in cases))
        made = [key for key, _ in run(writer, cases, 21, goal=7)]
    assert made[:18:6] == [one.key for one in cases]
    assert made[18:] == [cases[index].key for index in second_round]


def test_a_stale_winner_comes_straight_after_the_default(db):
    with writer_in(db) as writer:
        writer.write(*tuned(CASE, OTHERS[0]), Planned(CASE, 40, STAMP, afresh=True))
        assert tried(writer, 2) == [DEFAULT, OTHERS[0]]


def test_offers_and_the_nearest_seed_that_fits_come_early_and_other_seeds_not_at_all(db):
    far = [Seed(case(f"sgemm NN {n}x8x8"), variant) for n, variant in enumerate(OTHERS[2:], 1)]
    near = Seed(CASE, "unheard size=1"), Seed(NEIGHBOUR, OTHERS[1])
    with writer_in(db) as writer:
        writer.write(Planned(CASE, 40, STAMP), *far, *near, Offer(CASE, OTHERS[0], 1, STAMP, 2))
        made = tried(writer, 8)
    assert made[:3] == [DEFAULT, *OTHERS[:2]]
    assert not set(made) & set(OTHERS[2:])


def test_a_case_that_is_resumed_again_and_again_spends_few_trials_on_its_neighbours(db):
    with writer_in(db) as writer:
        writer.write(Planned(CASE, 40, STAMP))
        made = []
        for newest in OTHERS[:30]:
            writer.write(Winner(0, NEIGHBOUR, newest, 1, 2, STAMP, 2))
            made += [tried(writer, 1) == [newest]]
    assert any(made[:6])
    assert [index for index in range(10, 30) if made[index]] == [20]


def test_a_resumed_run_makes_the_trials_of_one_that_was_never_stopped(db, tmp_path):
    for folder in (db, tmp_path / "other"):
        write(folder, Planned(CASE, 40, STAMP))
    with writer_in(db) as whole, writer_in(tmp_path / "other") as stopped:
        assert tried(whole, 14) == tried(stopped, 9) + tried(stopped, 5)


def test_the_routine_in_focus_goes_first(db):
    small = case("sgemv N 64x64")
    database = write(db, Planned(CASE, 6, STAMP), Planned(small, 6, STAMP))
    agenda = Agenda(database, KERNELS, [CASE.key, small.key], 6)
    agenda.focus = "gemv"
    assert agenda.next_trial({}, 1)[0].case == small


def test_a_trial_costs_no_pass_over_a_large_plan(db, monkeypatch):
    cases = [case(f"sgemv N {64 + index}x64", named=True) for index in range(3000)]
    with writer_in(db) as writer:
        writer.write(
            *(Winner(0, one, KERNELS.first_variants(one)[0], 1, 1, STAMP, 0) for one in cases[-999:])
        )
        keys = tuple(one.key for one in cases)
        writer.write(*(Planned(one, 3, STAMP) for one in cases), Started(0, GPU, "host", 1, "boot", keys))
        agenda, database, looks = Agenda(writer.database, KERNELS, keys, 3), writer.database, []
        assert not agenda.is_done and database.run_progress().work_done == 0
        for kind, name in ((CaseState, "is_settled"), (BuiltinKernels, "distance")):
            real = getattr(kind, name)
            monkeypatch.setattr(kind, name, lambda *all, real=real: looks.append(1) or real(*all))
        for done in range(1, 4):
            state, variant = agenda.next_trial({}, 1)
            writer.write(Trial(0, state.case.key, variant, "ok", 1))
            assert not agenda.is_done and database.run_progress().work_done == done
        assert agenda.due_for_rematch().case == cases[0]
    assert len(looks) < 300


def search(writer, request, seconds):
    """A whole run, in which trial number n takes `seconds(n)`. Returns the count of trials at its end."""
    writer.write(*plan_records(writer.database, request, KERNELS))
    agenda = Agenda(writer.database, KERNELS, [CASE.key], request.variants, request.may_leave)
    state = writer.database.cases[CASE.key]
    for _ in range(100):
        if agenda.due_for_rematch():
            best, count = state.ranking()[0].variant, len(state.trials)
            writer.write(Winner(0, CASE, best, 1, 1, STAMP, count, settles=agenda.settles(state)))
        elif agenda.is_done:
            break
        else:
            writer.write(
                Trial(0, CASE.key, agenda.next_trial({}, 1)[1], "ok", seconds(len(state.trials) + 1))
            )
    assert state.standing == "done" and is_satisfied(writer.database, request, KERNELS)
    return len(state.trials)


STANDARD = Request((CASE,), 40, may_leave=True)


@pytest.mark.parametrize(
    ("seconds", "trials"),
    [
        pytest.param(lambda n: 1, 1 + 14, id="nothing helps"),
        pytest.param(lambda n: 0.9 if n == 11 else 1, 11 + 14, id="one gain"),
        pytest.param(lambda n: 0.99 if n == 11 else 1, 1 + 14, id="a gain within the noise"),
        pytest.param(lambda n: 0.995**n, 40, id="small gains that add up"),
    ],
)
def test_a_case_is_left_once_more_variants_have_stopped_helping(db, seconds, trials):
    with writer_in(db) as writer:
        assert search(writer, STANDARD, seconds) == trials


@pytest.mark.parametrize(("may_leave", "work"), [(True, [16, 15, 15, 14]), (False, [41, 40, 39, 38])])
def test_the_work_left_allows_for_leaving_early_and_grows_with_a_gain(db, may_leave, work):
    with writer_in(db) as writer:
        writer.write(*plan_records(writer.database, STANDARD, KERNELS))
        agenda = Agenda(writer.database, KERNELS, [CASE.key], 40, may_leave)
        left = [agenda.work_left]
        for seconds in 1, 0.5, 1:
            writer.write(Trial(0, CASE.key, agenda.next_trial({}, 1)[1], "ok", seconds))
            left.append(agenda.work_left)
        search(writer, STANDARD._replace(may_leave=may_leave), lambda n: 1)
        assert (left, agenda.work_left) == (work, 0)


def test_a_case_that_was_left_goes_on_for_a_named_count_or_a_greater_effort(db):
    with writer_in(db) as writer:
        requests = [
            STANDARD,
            Request((CASE,), 10),
            Request((CASE,), 18),
            STANDARD,
            STANDARD._replace(variants=60),
        ]
        assert [search(writer, request, lambda n: 1) for request in requests] == [15, 15, 18, 18, 1 + 21]


@pytest.mark.parametrize("variants", [0, 20])
def test_a_plan_from_before_cases_could_be_left_keeps_its_count(db, variants):
    with writer_in(db) as writer:
        writer.write(Planned(CASE, 20, STAMP))
        assert search(writer, STANDARD._replace(variants=variants), lambda n: 1) == 20
