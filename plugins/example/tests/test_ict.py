from ssbench_ict import Ict

from ssbench.testing import check_plugin


def test_passes_the_checks():
    check_plugin(Ict())
