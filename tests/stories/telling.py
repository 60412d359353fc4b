"""Draws a story's steps, and checks the world after each."""

from tests.harness.dataset_storage import at
from tests.stories import control, edits, steps  # noqa: F401 - importing a module adds its steps
from tests.stories.world import World


def _go_through(world, chosen, check):
    check()
    for step in chosen:
        world.told.append(step.__name__)
        step(world)
        check()


def tell_with_a_server(seed, length, runtime, has_service):
    with World(seed, runtime, has_service) as world:
        steps.create_the_steady_table(world)
        steps.create_table(world)
        world.start_server()
        steps.grant_or_take_away(world)
        _go_through(
            world, [control.back_up, steps.agree_or_withdraw, *world.rng.choices(steps.STEPS, k=length)], world.check
        )
        world.check_the_host()


def tell_of_a_dataset(seed, length, read_folder):
    """`read_folder` takes a table's folder and its columns, and gives the rows that it finds."""
    with World(seed, read_folder=read_folder) as world:
        steps.create_the_steady_table(world)
        steps.create_table(world)
        _go_through(world, world.rng.choices(steps.DATASET_STEPS, k=length), world.check_the_dataset)
        world.succeeds("inspect", at("set"), "--verify")
