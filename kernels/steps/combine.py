"""Copying, scaling and adding up partial sums: the steps that need no tuning."""

from tuitune.kernels.model.call import Matrix
from tuitune.kernels.model.family import Target
from tuitune.kernels.model.launch import Buffers, Launch, Program, ceil_div, mode_of, stack_of, widths
from tuitune.kernels.model.problem import MAX_SIZE
from tuitune.kernels.model.workspace import bytes_spanned


def combine(
    target: Target,
    source: Matrix,
    output: Matrix,
    slices: int = 1,
    alpha: int | None = None,
    beta: int | None = None,
) -> Launch:
    """output = alpha (the sum of `slices` consecutive sources) + beta output."""
    needed = max(bytes_spanned(target.precision, source, slices), bytes_spanned(target.precision, output))
    # The kernel runs along rows, so make them the contiguous direction, or a vector's only one.
    if (output.transposed and output.rows > 1) or output.columns == 1:
        source, output = source.T, output.T
    # From 9 to 63 slices, a single row's 32 teams would have too little to do.
    if not target.device.is_cpu and output.rows > 1 and (1 < slices <= 8 or slices >= 64):
        source, output = _as_one_row(source, output)
    a_down, a_across = source.strides if source.rows > 1 else (source.columns, source.strides[1])
    c_down, c_across = output.strides

    device = target.device
    if device.is_cpu:
        lanes, teams, span = 1, 1, 1024
    elif slices > 8:
        # A vector makes few work-groups, so more of its slices must be read at once.
        most_teams = 32 if output.rows == 1 else 8
        lanes, teams, span = 32, min(most_teams, max(1, device.max_work_group // 32)), 32
    else:
        lanes, teams, span = min(128, device.max_work_group), 1, 256 * target.vector
    parameters = {"lanes": lanes, "teams": teams, "span": span}
    # With no slices nothing is read, so the program for partial sums serves.
    parameters |= widths(target.precision, source.wide or not slices, output.wide)
    groups = output.rows * ceil_div(output.columns, span)
    return Launch(
        program=Program.of("combine", ("model/stack.cl", "steps/combine.cl"), *target, parameters),
        groups=(output.batch * groups, 1),
        group_size=lanes * teams,
        arguments={
            "m": output.rows,
            "n": output.columns,
            "slices": slices,
            "mode": mode_of(C=output._replace(transposed=False)),
            "a_offset": source.offset,
            "a_down": a_down,
            "a_across": a_across,
            "c_offset": output.offset,
            "c_down": c_down,
            "c_across": c_across,
            **stack_of(groups, source, source, output),
        },
        buffers=Buffers(a=source.slot, b=source.slot, c=output.slot),
        alpha=alpha,
        beta=beta,
        workspace_bytes=needed,
    )


def _as_one_row(*matrices: Matrix) -> tuple[Matrix, ...]:
    """If they are all contiguous. A work-group keeps to one row, so short rows leave most of it idle."""
    count = matrices[0].rows * matrices[0].columns
    if count > MAX_SIZE or any(one.triangle or one.strides != (one.columns, 1) for one in matrices):
        return matrices
    return tuple(one._replace(rows=1, columns=count, ld=count, transposed=False) for one in matrices)


def slices_to_fill(target: Target, fill: int, groups: int, length: int, shortest: int) -> int:
    """Into how many slices to split a sum, for about `fill` work-groups on each compute unit."""
    wanted = fill * max(1, target.device.compute_units) // groups
    return max(1, min(wanted, length // shortest, 1024))
