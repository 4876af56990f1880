import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from signserve.runtime.cuda.batcher import Batcher, Job
from signserve.runtime.cuda.device import open_device


class Multiplying:
    """A network whose batches finish only when they are waited for, or once it is told that they have."""

    def __init__(self, factor, max_batch=4, finished=False):
        self.device, self.factor, self.max_batch, self.finished = open_device("cpu"), factor, max_batch, finished

    def launch(self, rows):
        self.rows = np.array(rows) * self.factor

    def is_finished(self):
        return self.finished

    def results(self):
        return self.rows


def add(batcher, network, number):
    """Returns a list that will hold the answer and the batch's size, or else the reason for failing."""
    outcome = []
    batcher.add(network, Job(number, lambda *answer: outcome.extend(answer), outcome.append))
    return outcome


def finish(batcher):
    while batcher.is_busy:
        batcher.advance(wait=True)


def test_a_lone_item_runs_at_once_and_those_behind_it_together():
    batcher, network = Batcher(), Multiplying(2)
    outcomes = [add(batcher, network, 0)]
    batcher.advance(wait=False)
    outcomes += [add(batcher, network, number) for number in range(1, 7)]
    finish(batcher)
    assert outcomes == [[0, 1], [2, 4], [4, 0], [6, 0], [8, 0], [10, 2], [12, 0]]


def test_a_slow_network_holds_up_no_other():
    batcher = Batcher()
    slow, quick = add(batcher, Multiplying(2), 1), add(batcher, Multiplying(3, finished=True), 1)
    batcher.advance(wait=False)
    assert (slow, quick) == ([], [3, 1])


@given(jobs=st.lists(st.tuples(st.sampled_from([2, -1]), st.integers(-99, 99), st.booleans())), most=st.integers(1, 8))
def test_each_item_gets_its_own_answer(jobs, most):
    batcher, networks, outcomes = Batcher(), {factor: Multiplying(factor, most) for factor in (2, -1)}, []
    for factor, number, advances in jobs:
        outcomes.append(add(batcher, networks[factor], number))
        if advances:
            batcher.advance(wait=number > 0)
    finish(batcher)
    assert [answer for answer, _ in outcomes] == [factor * number for factor, number, _ in jobs]
    assert sum(size for _, size in outcomes) == len(jobs)
    assert all(size <= most for _, size in outcomes)


def test_a_failed_batch_fails_only_its_own_items():
    batcher = Batcher()
    failing, other = add(batcher, Multiplying(None), 1), add(batcher, Multiplying(2), 4)
    finish(batcher)
    assert "The network failed" in failing[0]
    assert other == [8, 1]
