from pydantic import Field

from ssbench import Method, Network, NeuralMethod, Problem, hookimpl
from ssbench_methods.lenet5.network import LeNet5Network


class LeNet5(NeuralMethod):
    """LeNet-5 as in 1998: trainable subsampling, the C3 table and an RBF output. Labels only.

    LeCun, Bottou, Bengio and Haffner 1998, "Gradient-Based Learning Applied to Document
    Recognition". It trains with Adam on mini-batches, where the paper took one example at a time
    with a diagonal second-order method.
    """

    name = "lenet5"
    inputs = ("image",)

    batch_size: int = Field(default=64, ge=2)
    """Labelled examples in a step; all of them if there are fewer."""
    learning_rate: float = Field(default=3e-3, gt=0)
    """Adam's highest learning rate."""
    rejection_penalty: float = Field(default=0.1, gt=0)
    """The MAP loss's j: the distance of a rubbish class, beyond which rivals are not pushed."""

    def control(self) -> None:
        return None

    def build(self, problem: Problem) -> Network:
        return LeNet5Network(problem, self.rejection_penalty)


@hookimpl
def ssbench_methods() -> list[type[Method]]:
    return [LeNet5]
