"""The contract of a backbone plugin: a network that several methods can share."""

from abc import abstractmethod
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny, ValidationInfo

from ssbench.contracts.method import TakesInputs
from ssbench.contracts.problem import Problem
from ssbench.contracts.registry import ParseContext
from ssbench.errors import InputError

if TYPE_CHECKING:
    from torch import nn


class Backbone(TakesInputs):
    @abstractmethod
    def build(self, problem: Problem) -> "nn.Module":
        """A module from a batch of inputs to class logits."""


def _look_up(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | dict):
        return value
    table = {"use": value} if isinstance(value, str) else value
    try:
        return (info.context or ParseContext()).configure("backbone", table)
    except InputError as error:
        raise ValueError(str(error)) from None


BackboneSetting = Annotated[SerializeAsAny[Backbone], BeforeValidator(_look_up)]
"""A field that a suite fills with a backbone's name, or with a table of `use` and settings."""
