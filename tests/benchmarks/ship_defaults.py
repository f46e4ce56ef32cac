"""Renews an NVIDIA architecture's defaults in kernels/measured/ with the winners of its databases.

python tests/benchmarks/ship_defaults.py FILE.tunedb...

Where several have a case, the last counts. A case keeps its default unless a winner clearly beats that and
does not split: these are the plain families' defaults, and splitting makes its own choice.
"""

import json
import sys
from pathlib import Path

from tuitune.engine.libraries.blas.cases import problem_of
from tuitune.engine.store.database import Database
from tuitune.kernels.catalog import Catalog
from tuitune.kernels.measured_defaults import measured_path
from tuitune.kernels.model.variant import Variant

NOISE = 1.02  # a gain that two timings of one variant can show


def entry_for(state, catalog):
    """With the gain over the best guess, by their trials: the run's own default may have been shipped."""
    problem, winner = problem_of(state.case), state.winner.variant
    if catalog.family(problem, Variant.parse(winner)).switch:
        return {}
    if (state.winner.gain or 1) <= NOISE:
        winner = str(next(catalog.plain_variants(problem)))
    seconds = {trial.variant: trial.seconds for trial in state.ranking()}
    guess = str(next(catalog.chooser.guesses(problem)))
    gain = round(seconds[guess] / seconds[winner], 2) if {guess, winner} <= seconds.keys() else None
    return {str(problem): [winner, gain]}


databases = [Database.read(Path(name)) for name in sys.argv[1:]]
(path,) = {measured_path(database.device) for database in databases}
shipped = json.loads(path.read_text()) if path.exists() else {"measured_on": [], "winners": {}}
measured_on, winners = set(shipped["measured_on"]), shipped["winners"]
for database in databases:
    catalog = Catalog(database.device)
    measured_on.add(f"{database.device.name}, driver {database.device.driver}")
    for state in database.cases.values():
        winners |= entry_for(state, catalog) if state.winner else {}
rows = ",\n".join(f"{json.dumps(case)}: {json.dumps(winners[case])}" for case in sorted(winners))
path.write_text(f'{{"measured_on": {json.dumps(sorted(measured_on))}, "winners": {{\n{rows}\n}}}}\n')
print(f"{len(winners)} winners in {path}")
