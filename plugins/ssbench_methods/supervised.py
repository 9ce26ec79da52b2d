from ssbench import Method, Network, Problem, hookimpl
from ssbench_methods.consistency.recipe import Learner, Recipe


class Supervised(Recipe):
    """A backbone trained on augmented labelled examples alone.

    It is the control of the pseudo-labelling and consistency methods, which share its settings.
    """

    name = "supervised"

    def control(self) -> None:
        return None

    def build(self, problem: Problem) -> Network:
        return Learner(self, problem)


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [Supervised]
