"""See stories/__init__.py. `make test-stories` runs many more."""

import pytest

from tests.harness.options import RUNTIME, seeds
from tests.stories import control, steps
from tests.stories.world import World

pytestmark = pytest.mark.any_storage
LENGTH = 40


# Each seed has its own way to run, so that four in a row cover them all.
WAYS = [("native", False), (RUNTIME, True), ("native", True), (RUNTIME, False)]


def story(seed):
    runtime, has_service = WAYS[seed % len(WAYS)]
    marks = [] if runtime == "native" else [pytest.mark.gramine]
    name = f"{seed}-{runtime}-{'served' if has_service else 'by hand'}"
    return pytest.param(seed, runtime, has_service, marks=marks, id=name)


@pytest.mark.parametrize(("seed", "runtime", "has_service"), [story(seed) for seed in seeds(2)])
def test_the_rows_are_the_models_and_each_role_sees_only_its_own(seed, runtime, has_service):
    world = World(seed, runtime, has_service)
    try:
        steps.create_the_steady_table(world)
        steps.create_table(world)
        world.start_server()
        steps.grant_or_take_away(world)
        world.check()
        for step in [control.back_up, *world.rng.choices(steps.STEPS, k=LENGTH)]:
            world.told.append(step.__name__)
            step(world)
            world.check()
        world.check_the_host()
    finally:
        world.close()
        print("\n".join(world.told))  # pytest shows it after a failure.
