"""Pictures of what the built-in methods learn."""

from ssbench import Picture, hookimpl
from ssbench_methods.pictures.borders import Borders
from ssbench_methods.pictures.filters import Filters
from ssbench_methods.pictures.pen import Pen


@hookimpl
def ssbench_pictures() -> list[type[Picture]]:
    return [Borders, Filters, Pen]
