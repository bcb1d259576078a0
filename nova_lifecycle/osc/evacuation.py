# SPDX-License-Identifier: Apache-2.0
"""``openstack host evacuation create|list|show|cancel``."""

import argparse
import collections
import logging
import textwrap
import typing as ty

from cliff import columns
from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup

LOG = logging.getLogger(__name__)

_ACTIVE = ('running', 'waiting')
_JOB_STATUSES = (*_ACTIVE, 'done', 'incomplete', 'cancelled')
_SERVER_STATUSES = (
    'moved', 'moving', 'pending', 'waiting', 'skipped', 'failed')


def _get(api: client.Client, job_id: str) -> client.Json:
    job: client.Json = api.get(
        client.path('evacuations', job_id))['evacuation']
    return job


def _find(api: client.Client, id_or_host: str) -> client.Json:
    if job_id := lookup.as_uuid(id_or_host):
        return _get(api, job_id)
    latest = api.list_all(
        client.path('evacuations'), 'evacuations', limit=1, host=id_or_host)
    if not latest.items:
        raise exceptions.CommandError(
            f'{id_or_host!r} is neither the ID of an evacuation nor a host '
            'that has had one. See "openstack host evacuation list".')
    return latest.items[0]


def _tally(job: client.Json) -> str:
    counts = collections.Counter(each['status'] for each in job['servers'])
    return ', '.join(
        f'{counts[status]} {status}' for status in _SERVER_STATUSES
        if counts[status]) or 'no servers'


def _headline(server: client.Json) -> str:
    # The name is its owner's text, and this is an operator's terminal.
    line = f'{server["id"]} {server["name"]!r}: {server["status"]}'
    if server['destination']:
        line += f' to {server["destination"]}'
    if server['arrives_as']:
        line += f' as {server["arrives_as"]}'
    return line


class _Servers(columns.FormattableColumn[list[client.Json]]):

    def human_readable(self) -> str:
        return '\n'.join(
            line for server in self._value
            for line in (
                _headline(server),
                *textwrap.wrap(server['reason'] or '', 76, initial_indent='  ',
                               subsequent_indent='  ')))


class _Progress:
    """Prints each change in a job, until nothing moves any more."""

    def __init__(
        self, api: client.Client, job: client.Json, stream: ty.TextIO,
    ) -> None:
        self.job = job
        self._api = api
        self._stream = stream
        self._told: dict[str, str] = {}

    def _tell(self, subject: str, line: str) -> None:
        if self._told.get(subject) != line:
            self._told[subject] = line
            print(line, file=self._stream, flush=True)

    def has_ended(self) -> bool:
        job = self.job = _get(self._api, self.job['id'])
        for server in job['servers']:
            if server['status'] != 'pending' or server['reason']:
                self._tell(server['id'], '. '.join(
                    filter(None, (_headline(server), server['reason']))))
        self._tell(job['id'], f'Evacuation {job["id"]} is {job["status"]}: '
                              f'{_tally(job)}')
        return job['status'] not in _ACTIVE and not any(
            server['status'] == 'moving' for server in job['servers'])


class _ShowJob(base.ShowOne):
    """Shows a job. With --wait, a server left behind is then an error."""

    _failure: exceptions.CommandError | None = None

    def run(self, parsed_args: argparse.Namespace) -> int:
        code = super().run(parsed_args)
        if self._failure:
            raise self._failure
        return code

    def show(
        self, job: client.Json, parsed_args: argparse.Namespace,
    ) -> base.Record:
        if parsed_args.wait:
            if not job['dry_run']:
                job = self._wait(job, parsed_args.timeout)
            self._failure = self._failure or _left_behind(job)
        return base.record({**job, 'servers': _Servers(job['servers'])})

    def _wait(self, job: client.Json, timeout: int) -> client.Json:
        progress = _Progress(self.api, job, self.app.stderr)
        try:
            base.wait_until(
                progress.has_ended, timeout, f'evacuation {job["id"]}')
        except exceptions.CommandError as error:
            self._failure = error
        return progress.job


def _left_behind(job: client.Json) -> exceptions.CommandError | None:
    count = sum(server['left_behind'] or server['status'] == 'waiting'
                for server in job['servers'])
    if not count:
        return None
    return exceptions.CommandError(
        f'{count} of {len(job["servers"])} servers '
        f'{"would be" if job["dry_run"] else "were"} left on {job["host"]}.')


def _add_wait_options(parser: argparse.ArgumentParser) -> None:
    base.add_wait_options(
        parser,
        'the job ends, with progress, and fail if a server is left behind')


def _add_job_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'evacuation',
        metavar='<evacuation>',
        help="The job's ID, or a host's name for its latest job",
    )


def _server_id(text: str) -> str:
    if server_id := lookup.as_uuid(text):
        return server_id
    raise argparse.ArgumentTypeError(
        f'{text!r} is not a server ID. --dry-run lists them.')


class CreateEvacuation(_ShowJob):
    """Move every server off a host that is forced down"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'host', metavar='<host>', help='Compute host to empty')
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Change nothing; show where each server would go, what it '
                 'would lose, or why it cannot move',
        )
        loss = parser.add_mutually_exclusive_group()
        loss.add_argument(
            '--accept-disk-loss',
            action='store_true',
            help='Also move servers whose disks are local to the dead host. '
                 'They are rebuilt from their images, and that data is lost',
        )
        loss.add_argument(
            '--accept-disk-loss-for',
            metavar='<server-id>',
            action='append',
            type=_server_id,
            help='The same, for this server only (repeat for more)',
        )
        parser.add_argument(
            '--arrive-stopped',
            action='store_true',
            help='Boot no server, not even those that were running',
        )
        _add_wait_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        reply = self.api.post(client.path('evacuations'), {'evacuation': {
            'host': parsed_args.host,
            'dry_run': parsed_args.dry_run,
            'accept_disk_loss': (parsed_args.accept_disk_loss_for or
                                 parsed_args.accept_disk_loss),
            'arrive_stopped': parsed_args.arrive_stopped,
        }})
        return self.show(reply['evacuation'], parsed_args)


class ShowEvacuation(_ShowJob):
    """Show an evacuation job and each of its servers"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_job_argument(parser)
        _add_wait_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        return self.show(_find(self.api, parsed_args.evacuation), parsed_args)


class ListEvacuation(base.Lister):
    """List evacuation jobs, newest first"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--host', metavar='<host>', help='Only jobs for this host')
        parser.add_argument(
            '--status',
            metavar='<status>',
            choices=_JOB_STATUSES,
            help=f'Only jobs with this status: {", ".join(_JOB_STATUSES)}',
        )
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        url = client.path('evacuations')
        listing = self.api.list_all(
            url, 'evacuations', limit=parsed_args.limit,
            marker=parsed_args.marker, host=parsed_args.host,
            status=parsed_args.status)
        for held in self.api.get(url, limit=1).get('held_hosts', ()):
            LOG.warning('Automatic recovery of %s is held back: %s',
                        held['host'], held['reason'])
        return base.table(
            {'ID': 'id', 'Host': 'host', 'Status': 'status',
             'Servers': 'tally', 'Automatic': 'automatic',
             'Created At': 'created_at', 'Finished At': 'finished_at'},
            ({**job, 'tally': _tally(job)} for job in listing.items))


class CancelEvacuation(base.Command):
    """Cancel an evacuation job; moves that are under way still finish"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_job_argument(parser)
        base.add_wait_options(parser, 'the moves that are under way end')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        api = self.api
        job = _find(api, parsed_args.evacuation)
        api.delete(client.path('evacuations', job['id']))
        if parsed_args.wait:
            base.wait_until(
                _Progress(api, job, self.app.stderr).has_ended,
                parsed_args.timeout, f'the moves of evacuation {job["id"]}')
