"""Python runs this first in each process that a test starts.

Every engine gives its workers an empty PoCL cache, so dozens of them would compile the same kernels.
"""

import os

if (
    os.environ.get("POCL_CACHE_DIR", "").endswith("/cache/pocl_cache_dir")
    and "SHARED_POCL_CACHE" in os.environ
):
    os.environ["POCL_CACHE_DIR"] = os.environ["SHARED_POCL_CACHE"]
