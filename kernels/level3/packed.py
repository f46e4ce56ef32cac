"""The CPU core: see packed.cl."""

from collections.abc import Iterator

from tuitune.kernels.level3.core import MIRROR_BITS, PRODUCT_FILES, Core
from tuitune.kernels.model.family import Choices, Constraints, Target, Values, powers, settings
from tuitune.kernels.model.launch import Mode, ceil_div
from tuitune.kernels.model.problem import Problem

_LONG = 2**17  # elements of A; with fewer, a narrow product takes little longer than its launch


def vector_registers(target: Target) -> int:
    return 32 if target.device.simd_bytes == 64 else 16


class Packed(Core):
    name = "packed"
    specimen = settings("item_m item_vectors panels tile_n tile_k fill", 6, 2, 4, 128, 128, 1)
    files = (*PRODUCT_FILES, "level3/packed.cl")
    # Structure costs a CPU one branch for each micro-tile, so two builds serve every form. Mirror images
    # need packing of their own.
    fixed_bits = Mode.A_TRANSPOSED | MIRROR_BITS

    def runs_on(self, target: Target) -> bool:
        return target.device.is_cpu

    def choices(self, target: Target) -> Choices:
        return {
            "item_m": (3, 4, 5, 6, 8, 12, 14),
            "item_vectors": (1, 2, 3, 4),
            "panels": powers(1, 16),
            "tile_n": (16, 32, 64, 96, 128, 192, 256, 384, 512, 768),
            "tile_k": (16, 32, 64, 96, 128, 192, 256, 384, 512),
            "fill": (1,),
        }

    def group_size(self, v: Values, target: Target) -> int:
        return 1

    def tiles(self, v: Values, target: Target, m: int, n: int, batch: int = 1) -> int:
        """Strips of columns times teams. Each team packs all of its strip, so the fewer the better."""
        strips, cores = ceil_div(n, v.tile_n), max(1, target.device.compute_units)
        # With a team for each core, every core has the same work whatever the structure.
        teams = cores if cores <= 4 and batch < 4 * cores else ceil_div(2 * cores, batch * strips)
        return strips * min(teams, ceil_div(m, v.panels * v.item_m))

    def stores_unfinished_sums(self, v: Values, k: int) -> bool:
        return bool(k > v.tile_k)

    def constraints(self, v: Values, target: Target) -> Constraints:
        sums, registers = v.item_m * v.item_vectors, vector_registers(target)
        yield sums + v.item_vectors + 1 <= registers, "the micro-kernel must fit the registers"
        yield 2 * sums >= registers, "the micro-kernel must hide the latency of a multiply-add"
        yield v.tile_n % (v.item_vectors * target.vector) == 0, "micro-panels must fill the tile"
        packed_b = v.tile_n * v.tile_k * target.precision.parts
        packed_a = v.panels * v.item_m * (v.tile_k + target.vector)
        local_bytes = (packed_a + packed_b) * target.scalar_bytes
        yield from target.fits(1, local_bytes)
        yield local_bytes >= min(target.device.local_memory, 2**19) // 8, "the tiles must use the cache"

    def guesses(self, target: Target, problem: Problem) -> Iterator[dict[str, int]]:
        wide = vector_registers(target) == 32
        kernels = [(6, 4), (12, 2), (6, 2)] if wide else [(6, 2), (4, 3)]
        m, n, k = problem.extents
        if m * k >= _LONG:  # a micro-kernel that is wider than the result multiplies zeros
            kernels.sort(key=lambda kernel: max(kernel[1] * target.vector, n))
        if problem.batch > 1:  # a lone product's edges are few, or it is over at once
            kernels += [(8, 2), (4, 4)] if wide else [(4, 2)]
            kernels.sort(key=lambda kernel: _edge_share(problem, kernel[0], kernel[1] * target.vector) // 0.1)
        # What 16 bytes of packed B hold decides how large a tile fills the same cache.
        density = target.scalar_bytes * target.precision.parts
        tiles = [(384, 256), (256, 256), (192, 192), (192, 128), (128, 128), (96, 128), (96, 96), (64, 96)]
        tiles += [(64, 64), (32, 64), (32, 32), (16, 32), (16, 16)]
        for tile_n, tile_k in tiles:
            if tile_n * tile_k * density <= 400_000:
                for panels in (4, 1):
                    for item_m, item_vectors in kernels:
                        item = {"item_m": item_m, "item_vectors": item_vectors, "panels": panels}
                        yield item | {"tile_n": tile_n, "tile_k": tile_k, "fill": 1}


def _edge_share(problem: Problem, rows: int, columns: int) -> float:
    """Of the result, in micro-tiles that overhang it. Those are written element by element."""
    m, n, _ = problem.extents
    return 1 - (m - m % rows) * (n - n % columns) / (m * n)
