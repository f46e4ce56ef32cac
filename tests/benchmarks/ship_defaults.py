"""Writes the winners of NVIDIA databases to kernels/measured/, as that architecture's defaults.

python tests/benchmarks/ship_defaults.py FILE.tunedb...

They are the plain families' defaults, so tune with TUITUNE_SPLIT=0: splitting makes its own choice.
Where several have a case, the winner that was held against the most trials is taken.
"""

import json
import sys
from pathlib import Path

from tuitune.engine.libraries.blas.cases import problem_of
from tuitune.engine.store.database import Database
from tuitune.kernels.measured_defaults import measured_path

databases = [Database.read(Path(name)) for name in sys.argv[1:]]
(path,) = {measured_path(database.device) for database in databases}
winners = [state.winner for database in databases for state in database.cases.values() if state.winner]
if any(winner.variant.startswith("split ") for winner in winners):
    sys.exit("Some winners split their operands. Tune again with TUITUNE_SPLIT=0.")
best = {
    str(problem_of(winner.case)): winner.variant for winner in sorted(winners, key=lambda one: one.trials)
}
measured_on = sorted({f"{database.device.name}, driver {database.device.driver}" for database in databases})
path.parent.mkdir(exist_ok=True)
path.write_text(
    json.dumps({"measured_on": measured_on, "winners": dict(sorted(best.items()))}, indent=1) + "\n"
)
print(f"{len(best)} winners in {path}")
