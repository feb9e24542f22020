import pytest

from tests.support.kernel import Kernel
from tests.support.scenarios import DOUBLES

# Each reset collects garbage, which is slow until torch's objects are frozen.
_AFRESH = """%reset -f
__import__("gc").freeze()
from launchlib import *
revive()
__import__("sys").last_value = None
%reload_ext gpudoc"""


@pytest.fixture(scope="session")
def on_standin(standin, tmp_path_factory):
    return {**standin, "XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


@pytest.fixture(scope="module")
def shared_kernel(on_standin, tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("kernel"), env=on_standin, path=[DOUBLES / "unknown"])
    yield kernel
    kernel.close()


@pytest.fixture
def kernel(shared_kernel):
    """Its context is alive, gpudoc is newly loaded, and `watch` is off."""
    shared_kernel.run(_AFRESH)
    shared_kernel.run("%gpudoc watch off")
    return shared_kernel
