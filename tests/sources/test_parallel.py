import multiprocessing
import os
from contextlib import closing
from itertools import count, islice

import pytest

from monitor.core.errors import InputError
from monitor.sources.parallel import parallel_map


def test_results_come_in_order_from_other_processes():
    results = list(parallel_map(lambda task: (task, os.getpid()), range(40), 2))
    assert [task for task, _ in results] == list(range(40))
    assert os.getpid() not in {process for _, process in results[1:]}


def test_it_takes_few_tasks_ahead_and_leaves_no_process():
    tasks, before = count(), multiprocessing.active_children()
    with closing(parallel_map(abs, tasks, 2)) as results:
        assert list(islice(results, 20)) == list(range(20))
    assert next(tasks) <= 26
    assert multiprocessing.active_children() == before


def test_a_workers_error_reaches_the_caller():
    def work(task):
        if task == 5:
            raise InputError("the file is gone")

    with pytest.raises(InputError, match="the file is gone"):
        list(parallel_map(work, range(9), 2))


def test_a_worker_that_dies_is_named():
    with pytest.raises(InputError, match="was killed"):
        list(parallel_map(lambda task: task == 5 and os._exit(1), range(9), 2))
