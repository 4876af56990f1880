import threading
from contextlib import contextmanager

import pytest
from hypothesis import given
from hypothesis import strategies as st

from signserve.runtime.cuda.batcher import Batcher


@contextmanager
def busy(batcher):
    """Holds the batcher's thread, so that whatever is submitted meanwhile waits together."""
    entered, release = threading.Event(), threading.Event()
    batcher.submit(lambda _: [entered.set() or release.wait(10)], None)
    assert entered.wait(10)
    yield
    release.set()


def double(numbers):
    return [2 * number for number in numbers]


def negate(numbers):
    return [-number for number in numbers]


def test_a_lone_item_runs_alone_and_waiting_ones_together():
    sizes = []
    batcher = Batcher(4, sizes.append)
    with busy(batcher):
        answers = [batcher.submit(double, number) for number in range(10)]
    assert [answer.result(10) for answer in answers] == double(range(10))
    assert sizes == [1, 4, 4, 2]


@given(jobs=st.lists(st.tuples(st.sampled_from([double, negate]), st.integers())), most=st.integers(1, 8))
def test_each_item_gets_its_own_answer(jobs, most):
    sizes = []
    batcher = Batcher(most, sizes.append)
    with busy(batcher):
        answers = [batcher.submit(function, number) for function, number in jobs]
    assert [answer.result(10) for answer in answers] == [function([number])[0] for function, number in jobs]
    assert max(sizes) <= most


def test_a_failed_batch_fails_only_its_own_items():
    batcher = Batcher(4, lambda size: None)
    with busy(batcher):
        failing, other = batcher.submit(negate, "text"), batcher.submit(double, 4)
    with pytest.raises(TypeError):
        failing.result(10)
    assert (other.result(10), batcher.submit(negate, 1).result(10)) == (8, -1)
