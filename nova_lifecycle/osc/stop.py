# SPDX-License-Identifier: Apache-2.0
"""Options for ``server stop``, ``suspend`` and ``start``; stopped servers.

The options come as cliff hooks, since a second command of the same name makes
every ``openstack`` call warn.
"""

import argparse
import logging
import typing as ty

from cliff import hooks
from osc_lib.cli import format_columns
from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import tasks

LOG = logging.getLogger(__name__)

OFFLOADED = 'SHELVED_OFFLOADED'

_AMOUNTS = {'VCPUs': 'vcpus', 'RAM MB': 'ram_mb', 'Disk GB': 'disk_gb',
            'Devices': 'devices'}


class _Hook(hooks.CommandHook):

    @property
    def _manager(self) -> ty.Any:
        return self.cmd.app.client_manager  # type: ignore[attr-defined]

    def _find(self, name: str, args: argparse.Namespace) -> str:
        server_id: str = self._manager.compute.find_server(
            name, ignore_missing=False, details=False,
            all_projects=getattr(args, 'all_projects', False)).id
        return server_id

    def after(self, parsed_args: argparse.Namespace, return_code: int) -> int:
        return return_code


class StartHook(_Hook):

    def get_parser(
        self, parser: argparse.ArgumentParser,
    ) -> argparse.ArgumentParser:
        base.add_wait_options(parser, 'each server is ACTIVE, or has failed')
        return parser

    def get_epilog(self) -> str:
        return '--wait and --timeout come from the nova-lifecycle plugin.'

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        args = parsed_args
        if not args.wait:
            return args
        batch = base.Batch('start', args.server)
        starts: dict[str, tasks.Task] = {}

        def send(name: str) -> None:
            start = starts[name] = tasks.Task(
                self._manager.lifecycle, self._find(name, args))
            start.note_actions()
            self._manager.lifecycle.server_action(start.server_id, 'os-start')

        batch.each(send)
        batch.each(lambda name: starts[name].wait(
            'start', args.timeout, 'ACTIVE'))
        batch.finish()
        # The client's own action runs next: leave it nothing to do.
        args.server = []
        return args


class _ModeHook(_Hook):
    verb: str
    action: str
    retained_status: str

    def get_parser(
        self, parser: argparse.ArgumentParser,
    ) -> argparse.ArgumentParser:
        parser.add_argument(
            '--mode',
            choices=('auto', 'offload', 'retain'),
            help="offload: free the server's host; it is then "
                 'SHELVED_OFFLOADED until it is started. retain: keep its '
                 "place. auto: the cloud's choice, which loses nothing "
                 '(default, where the cloud runs nova-lifecycle)',
        )
        parser.add_argument(
            '--accept-loss',
            action='store_true',
            help='With --mode offload, go on even if ephemeral disks, UEFI '
                 'variables or memory are lost',
        )
        base.add_wait_options(
            parser, f'each server is {self.retained_status} or {OFFLOADED}')
        return parser

    def get_epilog(self) -> str:
        return ('--mode, --accept-loss, --wait and --timeout are provided by '
                'the nova-lifecycle plugin.')

    def before(self, parsed_args: argparse.Namespace) -> argparse.Namespace:
        args = parsed_args
        if args.accept_loss and args.mode != 'offload':
            raise exceptions.CommandError(
                '--accept-loss needs --mode offload. No other mode loses '
                'anything.')
        has_modes = self._cloud_has_modes(args.mode)
        if not has_modes and not args.wait:
            return args

        batch = base.Batch(self.verb, args.server)
        stops: dict[str, tasks.Task] = {}

        def send(name: str) -> None:
            stops[name] = tasks.Task(
                self._manager.lifecycle, self._find(name, args))
            if args.wait and has_modes:
                stops[name].note_actions()
            self._send(stops[name].server_id, args, has_modes)

        batch.each(send)
        if args.wait:
            batch.each(lambda name: self._wait(stops[name], args))
        batch.finish()
        # The client's own action runs next: leave it nothing to do.
        args.server = []
        return args

    def _cloud_has_modes(self, mode: str | None) -> bool:
        try:
            has_modes = bool(self._manager.lifecycle.has_feature('stop_mode'))
        except client.ApiError as error:
            if mode is not None:
                raise
            LOG.info('Could not ask for nova-lifecycle: %s', error)
            return False
        if mode == 'offload' and not has_modes:
            raise exceptions.CommandError(
                f'This cloud does not run nova-lifecycle, so it cannot '
                f'offload. Nothing was done. Leave --mode out for a plain '
                f'{self.verb}, or use "openstack server shelve".')
        return has_modes

    def _send(
        self, server_id: str, args: argparse.Namespace, has_modes: bool,
    ) -> None:
        options: client.Json | None = None
        if has_modes:
            options = {'lifecycle:mode': args.mode or 'auto'}
            if args.accept_loss:
                options['lifecycle:accept_loss'] = True
        self._manager.lifecycle.server_action(server_id, self.action, options)

    def _wait(self, stop: tasks.Task, args: argparse.Namespace) -> None:
        base.wait_until(stop.has_ended, args.timeout,
                        f'server {stop.server_id} to {self.verb}')
        if stop.status == OFFLOADED:
            return
        failure = stop.failure()
        outcome = f'Server {stop.server_id} is {stop.status}. {failure}'
        if args.mode == 'offload' or stop.status != self.retained_status:
            raise exceptions.CommandError(
                outcome if failure else
                f'{outcome}See "openstack server event list".')
        if failure:
            LOG.warning('%s', outcome)


class StopHook(_ModeHook):
    verb, action, retained_status = 'stop', 'os-stop', 'SHUTOFF'


class SuspendHook(_ModeHook):
    verb, action, retained_status = 'suspend', 'suspend', 'SUSPENDED'


class _Report(base.Lister):

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        lookup.add_place_filters(parser)

    def filters(self, args: argparse.Namespace) -> client.Json:
        return lookup.place_filters(self.app.client_manager, args)


def _formatted(item: client.Json) -> client.Json:
    return {
        **item,
        'devices': format_columns.DictColumn(item['devices']),
        'blockers': format_columns.ListColumn(item.get('blockers', [])),
    }


class ListStopped(_Report):
    """List stopped servers, and what blocks their offload (admin only)"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        listing = self.api.list_all(
            client.path('stopped-servers'), 'servers', limit=parsed_args.limit,
            marker=parsed_args.marker, **self.filters(parsed_args))
        base.warn_of_missing_cells(listing.unavailable_cells)
        return base.table({
            'ID': 'id', 'Name': 'name', 'Project ID': 'project_id',
            'Host': 'host', 'Idle Since': 'idle_since', **_AMOUNTS,
            'Blockers': 'blockers'}, map(_formatted, listing.items))


class ListStoppedUsage(_Report):
    """Show what stopped servers hold, and offload would free (admin only)"""

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        reply = self.api.get(
            client.path('stopped-usage'), **self.filters(parsed_args))
        base.warn_of_missing_cells(reply.get('unavailable_cells', ()))
        usage = reply['usage']
        parts = {name: usage[name] for name in ('held', 'freeable', 'blocked')}
        parts.update((f'blocked by {blocker}', total)
                     for blocker, total in usage['blocked_by'].items())
        return base.table(
            {'Part': 'part', 'Servers': 'servers', **_AMOUNTS},
            [_formatted({'part': name, **total})
             for name, total in parts.items()])
