# SPDX-License-Identifier: Apache-2.0
"""Runs a fence agent as a process, and lets it outstay nothing."""

from collections import abc
import contextlib
import os
import signal
import subprocess

from nova_lifecycle import conf

# The conductor's own environment may hold secrets, a proxy, or its Python.
_INHERITED = ('HOME', 'REQUESTS_CA_BUNDLE', 'SSL_CERT_DIR', 'SSL_CERT_FILE')


class Failed(Exception):
    """A device gave no clear answer. The text holds no secret."""


def search_path() -> str:
    return os.pathsep.join([*os.get_exec_path(), '/usr/sbin', '/sbin'])


def run(
    argv: list[str], text: str = '',
    environment: abc.Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    seconds = conf.CONF.lifecycle.fence_agent_timeout
    try:
        process = subprocess.Popen(
            argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.PIPE, start_new_session=True, env={
                name: os.environ[name] for name in _INHERITED
                if name in os.environ
            } | {'PATH': search_path(), 'LANG': 'C.UTF-8',
                 **(environment or {})})
    except OSError as error:
        raise Failed(f'could not be run: {error.strerror}') from None
    with process:
        try:
            output = process.communicate(text.encode(), seconds)
        except subprocess.TimeoutExpired:
            # With its children: one that lived on could switch the host later.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise Failed(f'gave no answer in {seconds} s') from None
    return subprocess.CompletedProcess(
        argv, process.returncode,
        *(each.decode(errors='replace') for each in output))
