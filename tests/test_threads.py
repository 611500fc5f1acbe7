"""What the threads of one process share: the pool, and torch's precision switches."""

import subprocess
import sys

import torch

from anyview.devices import _without_tf32

_OUTLIVING_THE_MAIN_THREAD = """
import threading
from anyview import threads

def late():
    threading.main_thread().join()
    print(threads.in_parallel(abs, [-1, -2]))

threads.thread_count = lambda: 2
threading.Thread(target=late).start()
"""


def test_a_thread_may_work_on_after_the_main_thread_has_ended():
    done = subprocess.run([sys.executable, "-c", _OUTLIVING_THE_MAIN_THREAD], capture_output=True, text=True)
    assert done.stdout.strip() == "[1, 2]", done.stderr


def test_overlapping_calls_keep_full_precision_and_restore_the_callers(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    switch = torch.backends.cudnn.conv
    before = switch.fp32_precision
    assert before != "ieee"
    first, second = _without_tf32(), _without_tf32()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    meanwhile = switch.fp32_precision
    second.__exit__(None, None, None)
    assert (meanwhile, switch.fp32_precision) == ("ieee", before)
