"""NaNs in TensorFlow and Keras, in a real kernel."""

import pytest

from tests.support import nan, nan_frameworks
from tests.support.kernel import Kernel, needs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tensorflow"), needs("tensorflow")]


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    kernel = Kernel(tmp_path_factory.mktemp("tensorflow"))
    kernel.run("%load_ext gpudoc")
    kernel.run(nan_frameworks.TENSORFLOW_SET_UP)
    yield kernel
    kernel.close()


@pytest.mark.parametrize("name", nan_frameworks.TENSORFLOW)
def test_the_instrument_names_the_line_that_made_it_and_the_fix_works(kernel, name):
    nan.check(kernel, nan_frameworks.TENSORFLOW[name])


@pytest.mark.parametrize("name", nan_frameworks.TENSORFLOW_HEALTHY)
def test_the_instrument_is_quiet_where_no_harm_is_done(kernel, name):
    result, found = nan.run(kernel, nan.TRACE + nan_frameworks.TENSORFLOW_HEALTHY[name].strip())
    assert (result.error, found) == (None, [])


def test_the_error_holds_no_data_and_the_check_ends_with_its_cell(kernel):
    cell = "tf.sqrt(-tf.constant([float(7 * 6173)]))"
    result, _ = nan.run(kernel, nan.TRACE + cell)
    assert "43211" not in result.error["evalue"]
    assert "nan" in kernel.run(cell).value


def test_too_high_a_rate_is_found_unasked(kernel):
    nan.check(kernel, nan_frameworks.KERAS_RATE, prefix="")
