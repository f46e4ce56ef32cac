PROGRAM = """
import os, signal
import numpy as np, pyopencl as cl, pyopencl.array
from tuitune import blas, clblast, reproduce
from tuitune.library.host_calls import default_queue

def in_child(name, call):
    if pid := os.fork():
        return os.waitpid(pid, 0)
    signal.alarm(60)
    try:
        print(name, call(), flush=True)
    except Exception as error:
        print(name, type(error).__name__, '"spawn"' in str(error), flush=True)
    os._exit(0)

a = np.ones((4, 4), np.float32)
try:
    blas.gemv(a, a[0, :3])
except ValueError:  # raised before any driver is loaded
    blas.reload()
in_child("before", lambda: blas.gemv(a, a[0]))
blas.gemv(a, a[0])
queue = default_queue("")
on_device = cl.array.to_device(queue, a)
in_child("host", lambda: blas.gemv(a, a[0]))
in_child("device", lambda: blas.gemm(on_device, on_device))
in_child("reload", blas.reload)
in_child("clblast", lambda: clblast.apply(queue.device))
in_child("reproduce", lambda: reproduce.run_variant(queue.device, {}, ""))
print("parent", blas.gemv(a, a[0]))
"""


def test_a_child_forked_after_a_first_call_is_told_to_use_spawn_and_one_forked_before_works(python):
    refused = [f"{name} RuntimeError True" for name in ("host", "device", "reload", "clblast", "reproduce")]
    expected = ["before [4. 4. 4. 4.]", *refused, "parent [4. 4. 4. 4.]"]
    assert python("-c", PROGRAM).stdout.splitlines() == expected
