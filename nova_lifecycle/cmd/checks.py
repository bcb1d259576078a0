# SPDX-License-Identifier: Apache-2.0
"""What ``nova-lifecycle check`` checks, once nova.conf has been read."""

from collections import abc
import difflib
import glob
import importlib
import itertools
import os
import typing as ty

from oslo_config import cfg
from oslo_upgradecheck import upgradecheck

from nova_lifecycle.cmd import novaconf
from nova_lifecycle import conf
from nova_lifecycle.conf import bounds
from nova_lifecycle.db import migration
from nova_lifecycle.patching import operations
from nova_lifecycle.patching import startup
from nova_lifecycle.patching import tree

CONF = conf.CONF
Code = upgradecheck.Code
Result = upgradecheck.Result


def series() -> Result:
    nova = tree.find()
    status = operations.status(nova)
    state = (
        f'The {status.wanted.release} series is {status.summary} on Nova '
        f'{nova.version}.')
    if status.applied:
        return Result(Code.SUCCESS, state)
    return Result(
        Code.FAILURE,
        f'{state} Installing or upgrading Nova drops the patches. Run '
        f'"nova-lifecycle patch apply", then restart the services.')


def _is_patched() -> bool:
    # An upgrade leaves the files that the series added, such as plugins.py.
    return 'enabled_plugins' in CONF and not startup.STANDS_IN


def plugin() -> Result:
    if not _is_patched():
        return Result(
            Code.FAILURE,
            'This Nova is not patched, so it cannot load the plugin, and no '
            'service that names it in enabled_plugins will start. Run '
            '"nova-lifecycle patch apply".')
    if 'lifecycle' not in CONF.enabled_plugins:
        return Result(
            Code.FAILURE,
            f'Add "lifecycle" to [DEFAULT] enabled_plugins, which reads as '
            f'{CONF.enabled_plugins}. Files read: '
            f'{", ".join(_files()) or "none; give --config-file"}.')
    plugins = importlib.import_module('nova.plugins')
    for name in CONF.enabled_plugins:
        try:
            plugins.load(name)
        except Exception as error:
            return Result(
                Code.FAILURE,
                f'The plugin "{name}" cannot be loaded, so no service will '
                f'start: {error!r}')
    return Result(Code.SUCCESS)


def tables() -> Result:
    if not CONF.api_database.connection:
        return Result(
            Code.SUCCESS,
            'Not checked: there is no [api_database] connection here, as on '
            'a compute host. Run the check on a controller too.')
    novaconf.connect_database()
    current, head = migration.current_revision(), migration.head_revision()
    if current == head:
        return Result(Code.SUCCESS)
    found = f'at revision {current}' if current else 'missing'
    return Result(
        Code.FAILURE,
        f'The tables are {found}, and this nova-lifecycle needs revision '
        f'{head}. Run "nova-lifecycle db sync", or install the newer '
        f'nova-lifecycle that made them.')


def options() -> Result:
    failures = list(_bad_values())
    if failures:
        return Result(Code.FAILURE, ' '.join(failures))
    failures = list(_contradictions())
    problems = [*failures, *_unknown_names(), *_features_off()]
    if not problems:
        return Result(Code.SUCCESS)
    return Result(
        Code.FAILURE if failures else Code.WARNING, ' '.join(problems))


def _files() -> list[str]:
    return [*CONF.config_file, *(
        path for directory in CONF.config_dirs
        for path in sorted(glob.glob(os.path.join(directory, '*.conf'))))]


def _bad_values() -> abc.Iterator[str]:
    """Read each option: oslo.config converts a value only on first use."""
    for group, names in (
        (CONF, ['reclaim_instance_interval']),
        (CONF.lifecycle, list(CONF.lifecycle)),
    ):
        for name in names:
            try:
                value = group[name]
                if group is CONF and value > bounds.AHEAD:
                    raise ValueError(f'Should be at most {bounds.AHEAD}')
            except (cfg.Error, ValueError) as error:
                yield f'{name}: {error}.'


def _contradictions() -> abc.Iterator[str]:
    if (
        CONF.lifecycle.conductor_workers and CONF.database.connection and
        not CONF.api_database.connection
    ):
        yield (
            'This file has [database] but no [api_database], as a cell '
            "conductor's does, and the workers cannot run there: set "
            '[lifecycle] conductor_workers = false.')


def _unknown_names() -> abc.Iterator[str]:
    """Find misspelt options, which oslo.config ignores."""
    for path in _files():
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(os.path.expanduser(path), sections).parse()
        for section, values in sections.items():
            if section.lower() != conf.GROUP.name:
                continue
            for name in values:
                if name not in CONF.lifecycle:
                    yield f'[lifecycle] {name} in {path} {_hint(name)}.'


def _hint(name: str) -> str:
    if name in CONF or name == 'enabled_plugins':
        return 'belongs in [DEFAULT]'
    close = difflib.get_close_matches(name, CONF.lifecycle, n=1)
    return 'is not an option' + (f' (is it {close[0]}?)' if close else '')


def _features_off() -> abc.Iterator[str]:
    if CONF.reclaim_instance_interval <= 0:
        yield (
            'The trash is off, and DELETE destroys a server at once: set '
            '[DEFAULT] reclaim_instance_interval above 0.')
    # Only where they were meant to be set, or Nova itself logs in to Keystone.
    if not conf.has_credentials() and (
            CONF.lifecycle_auth.auth_section or
            conf.has_credentials('placement')):
        yield (
            f'[{conf.auth_group()}] has no auth_type, so the workers can '
            f'neither delete the snapshots of purged servers nor look up '
            f'owners.')


def _guarded(check: abc.Callable[[], Result]) -> abc.Callable[..., Result]:
    """Report an error as that check's failure, and let the others run."""
    def run(_commands: upgradecheck.UpgradeCommands) -> Result:
        try:
            return check()
        except Exception as error:
            return Result(Code.FAILURE, f'Could not check: {error}')
    return run


def _features() -> ty.Any:
    # Only a patched Nova can load them, and the first check says if it is.
    if not _is_patched():
        return ()
    return importlib.import_module('nova_lifecycle.plugin').FEATURES


def _fencing(try_devices: bool) -> abc.Iterator[tuple[str, ty.Any]]:
    """An item for each finding. It runs last, when the database is set up."""
    if not _is_patched():
        return
    fencing = importlib.import_module('nova_lifecycle.fencing.check')
    try:
        if CONF.lifecycle.fence_devices_file and CONF.api_database.connection:
            # Nova reaches no cell without it. It connects to nothing yet.
            importlib.import_module('nova.rpc').init(CONF)
            CONF.set_override('max_retries', 1, group='database')
        for title, result in fencing.findings(try_devices):
            yield title, lambda _commands, result=result: result
    except Exception as error:
        failure = Result(Code.FAILURE, f'Could not check: {error}')
        yield fencing.TITLE, lambda _commands: failure


class Checks(upgradecheck.UpgradeCommands):

    display_title = 'nova-lifecycle check'
    _upgrade_checks = (
        ('Patch series', _guarded(series)),
        ('Plugin', _guarded(plugin)),
        ('Tables', _guarded(tables)),
        ('Options', _guarded(options)),
        *((title, _guarded(check)) for each in _features()
          for title, check in each.checks.items()),
    )

    def __init__(self, try_fence_devices: bool = False) -> None:
        self._try_fence_devices = try_fence_devices

    def check(self) -> Code:
        self._upgrade_checks = itertools.chain(  # type: ignore[assignment]
            type(self)._upgrade_checks, _fencing(self._try_fence_devices))
        return super().check()
