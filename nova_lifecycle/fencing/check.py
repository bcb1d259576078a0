# SPDX-License-Identifier: Apache-2.0
"""Fencing's items in ``nova-lifecycle check``: one for each finding."""

from collections import abc
import contextlib
import os
import stat

from oslo_db import exception as db_exception
from oslo_upgradecheck import upgradecheck

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.fencing import agents
from nova_lifecycle.fencing import credentials
from nova_lifecycle.fencing import devices
from nova_lifecycle.fencing import probes
from nova_lifecycle.fencing import programs
from nova_lifecycle.fencing import survey
from nova_lifecycle.fencing import witnesses

TITLE = 'Fence devices'
_NAMES_SHOWN = 20

Code = upgradecheck.Code
Finding = tuple[str, upgradecheck.Result]
#: By host: where it is probed, and whether its heartbeat is fresh.
_Known = dict[str, tuple[list[probes.Address], bool]]


def _finding(code: Code, text: str, line: int | None = None) -> Finding:
    # In the title, which is the one part that is never wrapped.
    return (f'{TITLE}, line {line}' if line else TITLE,
            upgradecheck.Result(code, text))


def _of_error(error: devices.Unusable) -> Finding:
    return _finding(Code.FAILURE, str(error), getattr(error, 'line', None))


def findings(try_devices: bool) -> abc.Iterator[Finding]:
    """:param try_devices: also read each device, and probe each host."""
    options = conf.CONF.lifecycle
    path, on_controller = (
        options.fence_devices_file, conf.CONF.api_database.connection)
    if not (path or options.fence_automatic or try_devices):
        return
    if not (on_controller or try_devices or os.path.exists(path or '')):
        yield _finding(
            Code.SUCCESS, 'Not checked: only the conductors have the file. '
            'Run the check there too.')
        return
    try:
        listed = devices.load()
    except devices.Unusable as error:
        yield _of_error(error)
        return
    mistakes: list[devices.Unusable] = list(listed.mistakes.values())
    usable: dict[str, list[agents.Agent]] = {}
    for host, entry in listed.hosts.items():
        for device in entry.devices:
            try:
                usable.setdefault(host, []).append(agents.Agent(device))
            except devices.Mistake as mistake:
                mistakes.append(mistake)
    # A mistake in what several devices merge is told once.
    distinct = {str(each): each for each in mistakes}.values()
    problems = [*map(_of_error, distinct), *_of_setup(path)]
    known: _Known = {}
    compared = " They were not compared with Nova's."
    if on_controller:
        # The check of the tables reports an API database that is away.
        with contextlib.suppress(db_exception.DBError):
            known, missing = _hosts_of_nova(listed)
            problems += _against_nova(listed, known, missing)
            compared = ''
    yield from problems or [_finding(
        Code.SUCCESS, f'Hosts listed: {len(listed.hosts)}.{compared}')]
    if try_devices:
        tried = rpc.ask_hosts(usable, lambda host: list(_try(
            host, usable[host], listed.hosts[host].line,
            *known.get(host, ([], False)))))
        yield from (each for found in tried.values() for each in found)


def _of_setup(path: str) -> abc.Iterator[Finding]:
    if os.stat(path).st_mode & (stat.S_IRWXO | stat.S_IWGRP):
        yield _finding(
            Code.WARNING,
            f'Other users can read or change {path}. Run "chmod 600" on it.')
    if not os.access(credentials.STAND_IN, os.X_OK):
        yield _finding(
            Code.FAILURE, f'IPMI and SNMP agents need {credentials.STAND_IN} '
            f'to be executable.')
    if conf.CONF.lifecycle.fence_automatic and (
            conf.CONF.servicegroup_driver != 'db'):
        yield _finding(
            Code.FAILURE, 'fence_automatic reads the heartbeats in the '
            'database: set [DEFAULT] servicegroup_driver = db.')


def _hosts_of_nova(listed: devices.File) -> tuple[_Known, list[str]]:
    """Return the hosts, and the cells that did not answer."""
    def read(context: types.Context) -> _Known:
        cell = survey.of_cell(context)
        where = witnesses.addresses(context, listed, list(cell.hosts))
        return {name: (where[name], not (
            host.forced_down or cell.is_silent(host)))
            for name, host in cell.hosts.items()}

    found, missing = cells.gather(contexts.admin(), read)
    return {name: host for cell in found.values()
            for name, host in cell.items()}, missing


def _against_nova(
    listed: devices.File, known: _Known, missing: list[str],
) -> abc.Iterator[Finding]:
    if missing:
        yield _finding(
            Code.WARNING, f'The hosts of these cells were not compared with '
            f'the file, as they did not answer: {", ".join(missing)}.')
    for host, entry in listed.hosts.items():
        if host not in known and not missing:
            yield _finding(
                Code.WARNING, f'Nova has no compute host {host}. "openstack '
                f'compute service list" shows the names.', entry.line)
    if bare := sorted(known.keys() - listed.hosts - listed.mistakes.keys()):
        more = len(bare) - _NAMES_SHOWN
        yield _finding(
            Code.WARNING, f'These hosts have no device, and cannot be fenced: '
            f'{", ".join(bare[:_NAMES_SHOWN])}'
            f'{f" and {more} more" if more > 0 else ""}.')


def _try(
    host: str, own: list[agents.Agent], line: int,
    addresses: list[probes.Address], is_up: bool,
) -> abc.Iterator[Finding]:
    for agent in own:
        try:
            is_off = agent.is_off()
        except programs.Failed as error:
            yield _finding(Code.FAILURE, f'{host}: {error}', agent.line)
            continue
        said = f'{host}: {agent} reads {"off" if is_off else "on"}'
        yield _finding(
            Code.FAILURE, f'{said}, but the host is up. It is another '
            f"machine's device.", agent.line,
        ) if is_off and is_up else _finding(
            Code.SUCCESS, f'{said}.', agent.line)
    if is_up and not probes.answering(
            addresses, conf.CONF.lifecycle.fence_probe_timeout):
        yield _finding(
            Code.WARNING,
            f'{host} is up, but {", ".join(map(str, addresses))} does not '
            f'answer this machine. If it does not answer the other hosts '
            f'either, {host} would be fenced when only its nova-compute dies.',
            line)
