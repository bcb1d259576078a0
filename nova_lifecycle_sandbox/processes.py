# SPDX-License-Identifier: Apache-2.0
"""Start, find and end the processes of one sandbox."""

from collections import abc
import contextlib
import os
import pathlib
import signal
import subprocess
import threading
import time

import psutil

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout

# Generous, for loaded machines: a process that dies is noticed at once.
TIMEOUT = 900
_LOG_LINES = 25


def _identity(pid: int) -> str | None:
    """Tell a live process from any other that has had, or gets, its id."""
    try:
        stat = pathlib.Path(f'/proc/{pid}/stat').read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None
    fields = stat.rpartition(')')[2].split()
    state, threads, started = fields[0], fields[17], fields[19]
    # A dying process holds its ports until the last of its threads is gone.
    if state in 'ZX' and int(threads) <= 1:
        return None
    boot = pathlib.Path('/proc/sys/kernel/random/boot_id').read_text().strip()
    return f'{pid} {started} {boot}'


@contextlib.contextmanager
def _uninterrupted() -> abc.Iterator[None]:
    """Put off Ctrl-C, which would lose a child between fork and return.

    Not with a signal mask, since the child would inherit that.
    """
    handled = [
        number for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if threading.current_thread() is threading.main_thread() and
        callable(signal.getsignal(number))]
    arrived: list[int] = []
    handlers = {
        number: signal.signal(number, lambda got, _frame: arrived.append(got))
        for number in handled}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])


class Processes:
    """Named, detached processes, each with a record and a log file."""

    def __init__(self, paths: layout.Layout) -> None:
        self._paths = paths
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._jobs: set[str] = set()
        self._released: set[str] = set()

    def _record(self, name: str) -> pathlib.Path:
        return self._paths.run / f'{name}.pid'

    def log_file(self, name: str) -> pathlib.Path:
        return self._paths.log / f'{name}.log'

    def find(self, name: str) -> psutil.Process | None:
        try:
            recorded = self._record(name).read_text()
            process = psutil.Process(int(recorded.split()[0]))
        except (FileNotFoundError, psutil.NoSuchProcess):
            return None
        return process if _identity(process.pid) == recorded else None

    def running(self) -> list[str]:
        names = sorted(path.stem for path in self._paths.run.glob('*.pid'))
        return [name for name in names if self.find(name)]

    def spawn(
        self,
        name: str,
        argv: abc.Sequence[object],
        env: dict[str, str],
        job: bool = False,
    ) -> None:
        """Start a service, or a job: a process that is meant to end."""
        with _uninterrupted(), self.log_file(name).open('ab') as log:
            child = self._children[name] = subprocess.Popen(
                [str(word) for word in argv], env=env, cwd=self._paths.root,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                start_new_session=True)
        self._released.discard(name)
        if job:
            self._jobs.add(name)
        if identity := _identity(child.pid):
            layout.write_atomically(self._record(name), identity)

    def release(self) -> None:
        """Let others, such as a BMC, kill what has been started so far."""
        self._released = set(self._children)

    def wait_until(self, name: str, ready: abc.Callable[[], object]) -> None:
        """Wait for NAME, but fail as soon as anything we started dies."""
        deadline = time.monotonic() + TIMEOUT
        pause = 0.05
        while True:
            done = ready()
            for other, child in self._children.items():
                status = child.poll()
                if other in self._released:
                    continue
                if status or (status == 0 and other not in self._jobs):
                    del self._children[other]
                    raise self._failure(other, f'exited with status {status}')
            if done:
                return
            if time.monotonic() > deadline:
                raise self._failure(name, f'was not ready in {TIMEOUT} s')
            time.sleep(pause)
            pause = min(pause * 1.5, 0.4)

    def finish(self, job: str) -> None:
        self.wait_until(job, lambda: self._children[job].poll() == 0)
        del self._children[job]
        self._record(job).unlink(missing_ok=True)

    def _failure(self, name: str, what: str) -> errors.SandboxError:
        log = self.log_file(name)
        lines = log.read_text(errors='replace').splitlines()[-_LOG_LINES:]
        return errors.SandboxError(
            '\n    '.join([f'{name} {what}. The end of {log}:', *lines]))

    def send_signal(self, name: str, number: signal.Signals) -> None:
        process = self.find(name)
        if not process:
            raise errors.SandboxError(f'{name} is not running.')
        for member in (process, *process.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.send_signal(number)

    def kill(self, *names: str) -> list[psutil.Process]:
        """Kill processes and their descendants, and see them gone."""
        doomed: list[psutil.Process] = []
        for name in names:
            if process := self.find(name):
                with contextlib.suppress(psutil.NoSuchProcess):
                    # Stopped first, so that it starts no child meanwhile.
                    process.suspend()
                    doomed += [process, *process.children(recursive=True)]
        for process in doomed:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()  # psutil checks that the id wasn't reused.
        deadline = time.monotonic() + TIMEOUT
        for process in doomed:
            while process.is_running() and _identity(process.pid):
                if time.monotonic() > deadline:
                    raise errors.SandboxError(
                        f'Process {process.pid} was killed but is still '
                        f'there.')
                time.sleep(0.02)
        for name in names:
            self._record(name).unlink(missing_ok=True)
            if child := self._children.pop(name, None):
                child.kill()  # In case we were interrupted before its record.
                child.wait()
        return doomed

    def kill_all(self) -> None:
        dead = self.kill(*{*self.running(), *self._children})
        # Give init a moment to take them off the process list.
        psutil.wait_procs(dead, timeout=3)


def base_environment() -> dict[str, str]:
    """What a service inherits: no proxy, no credentials, no OS_* setting."""
    kept = ('PYTHONPATH', 'PYTHONHOME', 'PYTHONPYCACHEPREFIX',
            'LD_LIBRARY_PATH')
    return {name: os.environ[name] for name in kept if name in os.environ}
