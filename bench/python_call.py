"""What a call from Python adds to the C API's own time."""

import ctypes
import statistics
import sys
import timeit

import numpy as np

from workloads import BENCH_DIR, MISSED_STATUS

MOST_MICROSECONDS = 20
CALLS, ROUNDS = 2000, 15


def main() -> int:
    sys.path.insert(0, str(BENCH_DIR.parent / "python"))
    import ingot
    from ingot._native import api, result_of

    network, x = ingot.Network(), np.ones((1, 3, 4, 4), np.float32)
    network.output("y", network.input("x", ("batch", 3, 4, 4)) + 1)
    engine = ingot.build(network, device="cpu")
    added: list[float] = []
    for _ in range(ROUNDS):
        in_python = timeit.timeit(lambda: engine(x), number=CALLS) / CALLS * 1e6
        y = engine(x)["y"]  # it stays bound
        in_c = 1e3 * result_of(ctypes.c_double, api.context_time, engine.context.handle, CALLS)
        assert (y == 2).all()
        added.append(in_python - in_c)
    print(f"a call adds {statistics.median(added):.1f} µs to the C API's {in_c:.2f}")
    return 0 if statistics.median(added) < MOST_MICROSECONDS else MISSED_STATUS


if __name__ == "__main__":
    sys.exit(main())
