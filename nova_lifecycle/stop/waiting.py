# SPDX-License-Identifier: Apache-2.0
"""Starts that a conductor cannot schedule yet, waiting without an RPC thread.

They are in memory because only their requests have their users' tokens. The
database has each as ``unshelving``, so those that a restart loses are undone.
"""

import collections
from collections import abc
import threading
import typing as ty

from oslo_log import log as logging

LOG = logging.getLogger(__name__)

#: Seconds between tries, while another service is in the way.
RETRY = 0.2

#: Returns False if it has to be tried again.
Attempt: ty.TypeAlias = abc.Callable[[], bool]

_lock = threading.Lock()
_queues: dict[str, collections.deque[Attempt]] = {}


def submit(name: str, attempt: Attempt) -> None:
    """Try now, or leave it for the start before it, of that name, to try."""
    with _lock:
        if name in _queues:
            _queues[name].append(attempt)
            return
        queue = _queues[name] = collections.deque([attempt])
    _work_through(name, queue)


def drop_all() -> None:
    with _lock:
        _queues.clear()


def _work_through(name: str, queue: collections.deque[Attempt]) -> None:
    while True:
        with _lock:
            if _queues.get(name) is not queue:
                return
            if not queue:
                del _queues[name]
                return
        try:
            if not queue[0]():
                timer = threading.Timer(RETRY, _work_through, (name, queue))
                timer.daemon = True
                timer.start()
                return
        except Exception:
            LOG.exception('A start failed, and a worker will undo it')
        except BaseException:
            with _lock:
                _queues.pop(name, None)
            raise
        queue.popleft()
