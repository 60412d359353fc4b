"""Long calls on other threads, so that a signal or the first error stops them all at once."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait


def run_all(
    tasks: Sequence[Callable[[], object]],
    workers: int,
    tick: Callable[[], None] = lambda: None,
    cancel: Callable[[], object] = lambda: None,
) -> None:
    """`cancel` has to make the running tasks end. None is left when this returns or raises."""
    with ThreadPoolExecutor(workers) as pool:
        pending = {pool.submit(task) for task in tasks}
        try:
            while pending:
                done, pending = wait(pending, 0.25, FIRST_EXCEPTION)
                for future in done:
                    future.result()
                tick()
        except BaseException:
            cancel()
            pool.shutdown(cancel_futures=True)
            raise
