"""The shapes file: a table of calls, or the log of another BLAS library."""

from tuitune.engine.planning.shapes.columns import COLUMNS, row_start
from tuitune.engine.planning.shapes.reading import read_shapes
from tuitune.engine.planning.shapes.tally import MOST_ROWS

__all__ = ["COLUMNS", "MOST_ROWS", "read_shapes", "row_start"]
