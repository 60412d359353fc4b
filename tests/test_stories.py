"""See stories/__init__.py. `make test-stories` runs many more."""

import pytest
from stories import control, steps
from stories.world import World
from support import seeds

LENGTH = 30


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("has_service", [False, True], ids=["by hand", "with the service"])
def test_the_rows_are_the_models_and_each_role_sees_only_its_own(seed, runtime, has_service):
    world = World(f"{seed} {runtime} {has_service}", runtime, has_service)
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
