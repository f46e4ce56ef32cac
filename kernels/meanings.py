"""What each parameter of a family does, in a line. A solver goes by the name of its core."""

_TILES = {
    "tile_m": "rows of the result that one work-group makes",
    "tile_n": "columns of the result that one work-group makes",
    "tile_k": "terms of the sums that are loaded in one step",
    "item_m": "rows of sums that one work-item keeps in registers",
    "item_n": "columns of sums that one work-item keeps in registers",
    "teams": "teams that share a tile's sums, each taking a part of every step",
    "stages": "steps that are on their way into local memory at once",
    "read_ahead": "1: read the next terms from local memory before multiplying these",
    "ragged": "1: tiles that overhang the result load without guards",
    "unaligned": "1, 2 or 3: load A, B or both scalar by scalar, for odd leading dimensions",
    "fill": "work-groups for each compute unit, by splitting the sums if tiles are few",
    "balance": "1: the tiles of a poor last wave become a product of their own",
    "leaf": "the largest triangle that is solved by substitution, and not halved",
    "leaf_rows": "unknowns of a system that a work-item of the leaf keeps in registers",
    "leaf_lanes": "work-items side by side in a strip of the leaf",
    "leaf_each": "systems that one work-item of the leaf solves",
    "leaf_vectors": "vectors of systems that the leaf solves at a time",
}
_LEVEL_2 = {
    "group": "work-items in a work-group",
    "rows": "rows of the matrix that are read together",
    "vectors": "vectors that a work-item loads from each row in a step",
    "fill": "work-groups for each compute unit, by splitting the sums if they are few",
}
_CLBLAST_GEMM = {
    "MWG": "the tile of one work-group, along M",
    "NWG": "the tile of one work-group, along N",
    "KWG": "terms of the sums that are loaded in one step",
    "MDIMC": "work-items of a group, along M",
    "NDIMC": "work-items of a group, along N",
    "MDIMA": "work-items along M while the group loads A",
    "NDIMB": "work-items along N while the group loads B",
    "KWI": "how many times the loop over a step's terms is unrolled",
    "VWM": "the width of vectors along M",
    "VWN": "the width of vectors along N",
    "STRM": "1: a work-item's elements are spread along M, and not side by side",
    "STRN": "1: a work-item's elements are spread along N, and not side by side",
    "SA": "1: A passes through local memory",
    "SB": "1: B passes through local memory",
    "KREG": "terms that a work-item keeps in registers",
    "GEMMK": "which of CLBlast's two kernels this is",
}
_CLBLAST_GEMV = {
    "WGS": "work-items in a work-group",
    "WPT": "elements that one work-item takes",
    "VW": "the width of the vectors that are loaded",
}

MEANINGS: dict[str, dict[str, str]] = {
    "tiled": _TILES
    | {
        "lanes_m": "the height of a warp's 32 items, which decides its traffic to local memory",
        "peel": "1: steps that need no guards get a loop of their own",
        "snake": "the order of the multiplications, which decides how registers are reused",
    },
    "thin": _TILES | {"abreast": "teams that lie side by side in a warp"},
    "mma": _TILES
    | {
        "warp_m": "rows of sums that one warp keeps in registers",
        "warp_n": "columns of sums that one warp keeps in registers",
        "mma_k": "terms that one matrix instruction sums",
    },
    "split": _TILES
    | {"band": "tiles in the height of the patch that work-groups take together, to share the cache"},
    "wgmma": _TILES,
    "packed": _TILES
    | {
        "tile_n": "columns of B that a core packs for its cache",
        "tile_k": "rows of B that a core packs for its cache",
        "item_m": "rows of sums that the micro-kernel keeps in registers",
        "item_vectors": "vectors of sums in each of the micro-kernel's rows",
        "panels": "micro-panels of A that are packed together",
    },
    "rows": _LEVEL_2 | {"lanes": "work-items that share the dot product of a row"},
    "columns": _LEVEL_2 | {"lanes": "work-items side by side across a strip of columns"},
    "bands": _LEVEL_2 | {"band": "rows of the triangle that one work-group takes"},
    "Xgemm": _CLBLAST_GEMM,
    "XgemmDirect": {f"{name}D": meaning for name, meaning in _CLBLAST_GEMM.items()}
    | {
        "WGD": "the side of the square tile of one work-group",
        "PADA": "1: A's tile is padded in local memory, against bank conflicts",
        "PADB": "1: B's tile is padded in local memory, against bank conflicts",
    },
    "GemmRoutine": {"XGEMM_MIN_INDIRECT_SIZE": "the size from which Xgemm runs in place of XgemmDirect"},
    **{
        family: {f"{name}{number}": meaning for name, meaning in _CLBLAST_GEMV.items()}
        for number, family in enumerate(("Xgemv", "XgemvFast", "XgemvFastRot"), 1)
    },
}
