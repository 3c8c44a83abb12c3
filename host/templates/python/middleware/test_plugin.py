from harnest_plugin import Edit
from harnest_plugin.testing import FakeHost
from plugin import Quiet


def test_only_the_latest_result_loses_its_log_lines() -> None:
    host = FakeHost()
    view = host.view(("make", "INFO old"), ("make test", "INFO one\nINFO two\n1 failed"))
    assert list(Quiet().before_call(host, view, {})) == [Edit.replace(view.items[-1], "1 failed\n[2 lines left out]")]
