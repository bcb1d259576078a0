# SPDX-License-Identifier: Apache-2.0
"""What the commands of evacuations and of drains share."""

import argparse
import collections
from collections import abc
import dataclasses
import textwrap
import typing as ty

from cliff import columns
from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values

_ACTIVE = ('running', 'waiting')
_JOB_STATUSES = (*_ACTIVE, 'done', 'incomplete', 'cancelled')
_SERVER_STATUSES = (
    'moved', 'moving', 'pending', 'waiting', 'skipped', 'failed')
_REASON_WIDTH = 48


@dataclasses.dataclass(frozen=True)
class Kind:
    """A kind of job."""

    name: str
    #: With its article.
    one: str
    since: client.Version = client.FIRST
    #: How long --wait waits by default.
    patience: str = base.DEFAULT_TIMEOUT

    def path(self, *segments: str) -> str:
        return client.path(f'{self.name}s', *segments)

    def get(self, api: client.Client, job_id: str) -> client.Json:
        job: client.Json = api.get(self.path(job_id))[self.name]
        return job

    def find(self, api: client.Client, id_or_host: str) -> client.Json:
        if job_id := lookup.as_uuid(id_or_host):
            return self.get(api, job_id)
        latest = api.list_all(
            self.path(), f'{self.name}s', limit=1, host=id_or_host)
        if not latest.items:
            raise exceptions.CommandError(
                f'{id_or_host!r} is neither the ID of {self.one} nor a host '
                f'that has had one. See "openstack host {self.name} list".')
        return latest.items[0]


EVACUATION = Kind('evacuation', 'an evacuation')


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
        return '\n'.join(map(_headline, self._value))


class _Progress:
    """Prints each change in a job, until nothing moves any more."""

    def __init__(
        self, api: client.Client, kind: Kind, job: client.Json,
        stream: ty.TextIO,
    ) -> None:
        self.job = job
        self._api = api
        self._kind = kind
        self._stream = stream
        self._told: dict[str, str] = {}

    def _tell(self, subject: str, line: str) -> None:
        if self._told.get(subject) != line:
            self._told[subject] = line
            print(values.printable(line), file=self._stream, flush=True)

    def has_ended(self) -> bool:
        job = self.job = self._kind.get(self._api, self.job['id'])
        for server in job['servers']:
            if server['status'] != 'pending' or server['reason']:
                self._tell(server['id'], '. '.join(
                    filter(None, (_headline(server), server['reason']))))
        self._tell(job['id'], f'{self._kind.name.title()} {job["id"]} is '
                              f'{job["status"]}: {_tally(job)}')
        return job['status'] not in _ACTIVE and not any(
            server['status'] == 'moving' for server in job['servers'])


class _OfKind(base.Command):
    kind: Kind

    @property
    def api(self) -> client.Client:
        api = super().api
        api.require(self.kind.since, self.kind.one.capitalize())
        return api

    def add_job_argument(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            self.kind.name,
            metavar=f'<{self.kind.name}>',
            help="The job's ID, or a host's name for its latest job",
        )

    def job_named(self, parsed_args: argparse.Namespace) -> client.Json:
        return self.kind.find(self.api, getattr(parsed_args, self.kind.name))


class Show(_OfKind, base.ShowOne):
    """Shows a job. With --wait, a server left behind is then an error."""

    #: The table of servers: by its heading, each column's key.
    server_columns = {
        'ID': 'id', 'Name': 'name', 'Project': 'project',
        'Priority': 'priority', 'Trashed': 'trashed', 'Status': 'status',
        'Destination': 'destination', 'Arrives As': 'arrives_as'}
    _failure: exceptions.CommandError | None = None

    def add_wait_options(self, parser: argparse.ArgumentParser) -> None:
        base.add_wait_options(
            parser,
            'the job ends, with progress, and fail if a server is left behind',
            self.kind.patience)

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        self.add_job_argument(parser)
        self.add_wait_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        return self.show(self.job_named(parsed_args), parsed_args)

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
        progress = _Progress(self.api, self.kind, job, self.app.stderr)
        try:
            base.wait_until(
                progress.has_ended, timeout, f'{self.kind.name} {job["id"]}')
        except exceptions.CommandError as error:
            self._failure = error
        return progress.job

    def produce_output(
        self,
        parsed_args: argparse.Namespace,
        column_names: abc.Sequence[str],
        data: abc.Sequence[ty.Any],
    ) -> int:
        """For people, the servers get a table of their own."""
        asked = [name.strip().lower() for name in parsed_args.columns]
        if parsed_args.formatter != 'table' or (
                asked and 'servers' not in asked):
            return super().produce_output(parsed_args, column_names, data)
        job = dict(zip(column_names, data, strict=True))
        servers = job['servers'].machine_readable()
        if asked != ['servers']:
            job['servers'] = _tally({'servers': servers})
            super().produce_output(parsed_args, list(job), list(job.values()))
        formatter: ty.Any = self.formatter
        formatter.emit_list(
            [*self.server_columns, 'Reason'], list(map(self._row, servers)),
            self.app.stdout, parsed_args)
        return 0

    def _row(self, server: client.Json) -> list[ty.Any]:
        project_id = server['project_id']
        # Before 1.5, only a server that has a destination shows it.
        trashed = server.get('trashed', server['arrives_as'] == 'SOFT_DELETED')
        shown = {
            **server, 'trashed': 'yes' if trashed else None,
            'project': self.names.of('project', project_id) or project_id}
        return [
            *(values.printable(cell) if isinstance(cell, str)
              else '' if cell is None else cell
              for cell in map(shown.get, self.server_columns.values())),
            textwrap.fill(values.printable(server['reason'] or ''),
                          _REASON_WIDTH, break_on_hyphens=False)]


def _left_behind(job: client.Json) -> exceptions.CommandError | None:
    count = sum(server['left_behind'] or server['status'] == 'waiting'
                for server in job['servers'])
    if not count:
        return None
    where = 'away from' if job.get('undoes') else 'on'
    return exceptions.CommandError(
        f'{count} of {len(job["servers"])} servers '
        f'{"would be" if job["dry_run"] else "were"} left {where} '
        f'{job["host"]}.' +
        (f' {job["reason"]}' if job.get('evacuation_id') else ''))


class List(_OfKind, base.Lister):
    #: The columns that only this kind of job has.
    own_columns: dict[str, str]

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
        listing = self.api.list_all(
            self.kind.path(), f'{self.kind.name}s', limit=parsed_args.limit,
            marker=parsed_args.marker, host=parsed_args.host,
            status=parsed_args.status)
        return base.table(
            {'ID': 'id', 'Host': 'host', 'Status': 'status',
             'Servers': 'tally', **self.own_columns,
             'Created At': 'created_at', 'Finished At': 'finished_at'},
            ({**job, 'tally': _tally(job)} for job in listing.items))


class Cancel(_OfKind):

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        self.add_job_argument(parser)
        base.add_wait_options(
            parser, 'the moves that are under way end', self.kind.patience)

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        api, kind = self.api, self.kind
        job = self.job_named(parsed_args)
        api.delete(kind.path(job['id']))
        if parsed_args.wait:
            base.wait_until(
                _Progress(api, kind, job, self.app.stderr).has_ended,
                parsed_args.timeout, f'the moves of {kind.name} {job["id"]}')
