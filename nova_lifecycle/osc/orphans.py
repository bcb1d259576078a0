# SPDX-License-Identifier: Apache-2.0
"""``openstack server orphan ...``: servers whose owner was deleted."""

import argparse
import logging
import typing as ty

from cliff import columns
from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)

_STATUSES = ('found', 'quarantined', 'approved', 'trashed')


def _find(api: client.Client, name_or_id: str) -> client.Json:
    return lookup.find_one(
        name_or_id,
        'orphan',
        by_id=lambda server_id: api.get(
            client.path('orphans', server_id), leftovers='false')['orphan'],
        by_name=lambda name: api.list_all(
            client.path('orphans'), 'orphans', name=name),
        id_key='server_id',
        hint='See "openstack server orphan list".',
    )


def _add_owner_options(parser: argparse.ArgumentParser, what: str) -> None:
    for owner in ('project', 'user'):
        parser.add_argument(
            f'--{owner}',
            metavar=f'<{owner}>',
            help=f'{what} this {owner} (ID, or name if it still exists)',
        )
        lookup.add_domain_option(parser, owner)


def _owner(command: base.Command, args: argparse.Namespace) -> client.Json:
    owner = {}
    for kind, find in (
        ('project', lookup.project_id), ('user', lookup.user_id),
    ):
        name = getattr(args, kind)
        if name is None:
            continue
        key = f'{kind}_id'
        # A deleted owner's ID can have any form, and Keystone has forgotten.
        known = name.strip() and command.api.get(
            client.path('orphans'), limit=1, **{key: name})['orphans']
        owner[key] = name if known else find(
            command.app.client_manager, name, getattr(args, f'{kind}_domain'))
    return owner


def _label(orphan: client.Json) -> str:
    # The name was chosen by a user, and goes to an administrator's terminal.
    return f'{orphan["server_id"]} ({orphan["name"]!r})'


class ScanOrphan(base.ShowOne):
    """Look for what deleted users and projects still own"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Count the orphans and name their owners, but record nothing',
        )
        parser.add_argument(
            '--accept-vanished',
            metavar='<count>',
            type=values.positive_count,
            default=0,
            help='Go on even if this many owners have vanished at once',
        )
        base.add_wait_options(parser, until='the scan ends (the default)')
        parser.add_argument(
            '--no-wait',
            dest='wait',
            action='store_false',
            help='Return once the scan is queued',
        )
        parser.add_argument(
            '--id',
            metavar='<scan>',
            dest='scan_id',
            help='Start none, but follow the scan with this ID, or "latest"',
        )
        parser.set_defaults(wait=True)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        self._scan = self._begin(parsed_args)
        self._last_progress = ''
        if parsed_args.wait:
            base.wait_until(
                self._has_ended, parsed_args.timeout,
                f'scan {self._scan["id"]}')
        scan = self._scan
        if scan['status'] == 'failed':
            raise exceptions.CommandError(
                f'Scan {scan["id"]} failed. {scan["error"]}')
        base.warn_of_missing_cells(scan['unavailable_cells'])
        for kind, why in scan.get('projects', {}).get('unread', {}).items():
            LOG.warning('The kind %s was not read. %s', kind, why)
        return base.record(scan)

    def _begin(self, args: argparse.Namespace) -> client.Json:
        url = client.path('orphan-scans')
        if args.scan_id is None:
            scans = [self.api.post(url, {'orphan_scan': {
                'dry_run': args.dry_run,
                'accept_vanished': args.accept_vanished}})['orphan_scan']]
        elif args.dry_run or args.accept_vanished:
            raise exceptions.CommandError(
                '--dry-run and --accept-vanished are for a new scan, not for '
                'one named by --id.')
        elif args.scan_id == 'latest':
            scans = self.api.get(url, limit=1)['orphan_scans']
        else:
            scans = [self._get(args.scan_id)]
        if not scans:
            raise exceptions.CommandError('There has been no scan yet.')
        return dict(scans[0])

    def _get(self, scan_id: str) -> client.Json:
        return dict(
            self.api.get(client.path('orphan-scans', scan_id))['orphan_scan'])

    def _has_ended(self) -> bool:
        scan = self._scan = self._get(self._scan['id'])
        progress = f'Scan {scan["id"]}: {scan["phase"].replace("_", " ")}'
        if scan['owners']:
            progress += (
                f', {scan["owners_checked"]} of {scan["owners"]} owners of '
                f'{scan["servers"]} servers checked')
        if progress != self._last_progress:
            self.say(progress)
            self._last_progress = progress
        return bool(scan['status'] != 'running')


class ListOrphan(base.Lister):
    """List the servers of deleted owners that scans have found"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        _add_owner_options(parser, 'Only servers of')
        parser.add_argument(
            '--reason',
            choices=('user_deleted', 'project_deleted'),
            help='Only orphans for this reason',
        )
        parser.add_argument(
            '--status',
            choices=_STATUSES,
            help='Only orphans at this step',
        )
        parser.add_argument(
            '--long',
            action='store_true',
            help='List more fields',
        )
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        listing = self.api.list_all(
            client.path('orphans'), 'orphans',
            limit=parsed_args.limit,
            marker=parsed_args.marker,
            reason=parsed_args.reason,
            status=parsed_args.status,
            **_owner(self, parsed_args),
        )
        headings = {
            'ID': 'server_id',
            'Name': 'name',
            'Reason': 'reason',
            'Status': 'status',
            'Reachable': 'reachable',
            'Project ID': 'project_id',
            'User ID': 'user_id',
        }
        if parsed_args.long:
            headings |= {
                'First Seen At': 'first_seen_at',
                'Trash At': 'trash_at',
                'Host': 'host',
                'VCPUs': 'vcpus',
                'RAM MB': 'ram_mb',
                'Disk GB': 'disk_gb',
                'Note': 'note',
            }
        return base.table(
            headings, ({**item['holds'], **item} for item in listing.items))


class _Leftovers(columns.FormattableColumn):

    def human_readable(self) -> str:
        found = self.machine_readable()
        if found['status'] != 'checked':
            return f'not checked: {found["reason"]}'
        lines = [
            ' '.join(f'{key}={value!r}' for key, value in item.items())
            for item in found['items']]
        if found['truncated']:
            lines.append('(there are more)')
        return '\n'.join(lines) or 'none'


class _Holds(columns.FormattableColumn):

    def human_readable(self) -> str:
        return '\n'.join(
            f'{key}: {", ".join(value) if isinstance(value, list) else value}'
            for key, value in self.machine_readable().items() if value)


class ShowOrphan(base.ShowOne):
    """Show an orphan or a deleted owner, with what else was left behind"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'server',
            metavar='<server>',
            nargs='?',
            help='Orphaned server (name or ID)',
        )
        _add_owner_options(parser, 'In place of a server, show')

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        api = self.api
        given = (parsed_args.server, parsed_args.project, parsed_args.user)
        if given.count(None) != 2:
            raise exceptions.CommandError(
                'Give one of a server, --project and --user.')
        if parsed_args.server is None:
            owner = _owner(self, parsed_args)
            orphans = api.list_all(client.path('orphans'), 'orphans', **owner)
            shown = {
                **owner, **api.get(client.path('orphan-leftovers'), **owner),
                'servers': [each['server_id'] for each in orphans.items]}
        else:
            server_id = _find(api, parsed_args.server)['server_id']
            shown = api.get(client.path('orphans', server_id))['orphan']
            shown['holds'] = _Holds(shown['holds'])
        for kind, found in shown.pop('leftovers', {}).items():
            shown[f'leftover_{kind}'] = _Leftovers(found)
        return base.record(shown)


class _Action(base.Command):
    """An action on the servers that are named, or on all of one owner's."""

    verb: ty.ClassVar[str]
    done: ty.ClassVar[str]
    #: Which of an owner's servers it applies to.
    statuses: ty.ClassVar[tuple[str, ...]]

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'server',
            metavar='<server>',
            nargs='*',
            help='Orphaned server (name or ID)',
        )
        _add_owner_options(parser, 'In place of servers, all the orphans of')
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help='Make every check, and change nothing',
        )
        parser.add_argument(
            '-y', '--yes',
            action='store_true',
            help='Do not ask before a bulk change',
        )

    def arguments(self, args: argparse.Namespace) -> client.Json:
        return {}

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        orphans = self._targets(parsed_args)
        body = {**self.arguments(parsed_args), 'dry_run': parsed_args.dry_run}
        in_bulk = len(orphans) > 1 or not parsed_args.server
        if in_bulk and not (parsed_args.yes or parsed_args.dry_run):
            self._confirm(list(orphans.values()))
        batch = base.Batch(self.verb, orphans)
        batch.each(lambda server_id: self._act(server_id, body))
        batch.finish()

    def _targets(self, args: argparse.Namespace) -> dict[str, client.Json]:
        if bool(args.server) == ((args.project, args.user) != (None, None)):
            raise exceptions.CommandError(
                'Give either servers, or an owner with --project or --user.')
        if args.server:
            orphans = [_find(self.api, name) for name in args.server]
        else:
            orphans = [
                orphan for orphan in self.api.list_all(
                    client.path('orphans'), 'orphans', **_owner(self, args),
                ).items if orphan['status'] in self.statuses]
        if not orphans:
            raise exceptions.CommandError(
                f'That owner has no orphan that is '
                f'{" or ".join(self.statuses)}. See "openstack server orphan '
                f'list".')
        return {orphan['server_id']: orphan for orphan in orphans}

    def _confirm(self, orphans: list[client.Json]) -> None:
        for orphan in orphans:
            used = ', others can reach it' if orphan['reachable'] else ''
            self.say(f'  {_label(orphan)}: {orphan["status"]}{used}')
        self.ask(f'{self.verb.capitalize()} {len(orphans)} server(s)?')

    def _act(self, server_id: str, body: client.Json) -> None:
        reply = self.api.post(
            client.path('orphans', server_id, 'action'), {self.verb: body})
        orphan = reply['orphan']
        line = (f'{_label(orphan)} '
                f'{"would be" if body["dry_run"] else "was"} {self.done}.')
        if orphan['status'] == 'approved':
            line += f' It goes to the trash at {orphan["trash_at"]}.'
        if orphan['note']:
            line += f' {orphan["note"]}'
        print(line, file=self.app.stdout)
        for warning in reply['warnings']:
            LOG.warning('%s: %s', server_id, warning)


class QuarantineOrphan(_Action):
    """Stop and lock orphaned servers"""

    verb, done = 'quarantine', 'quarantined'
    statuses = ('found', 'quarantined')


class ReleaseOrphan(_Action):
    """Lift a quarantine, and put back the earlier power state"""

    verb, done = 'release', 'released'
    statuses = ('quarantined', 'approved')


class ApproveOrphan(_Action):
    """Let quarantined servers go to the trash after the grace period"""

    verb, done = 'approve', 'approved'
    statuses = ('quarantined',)


class ReassignOrphan(_Action):
    """Hand orphaned servers to a user who has a role in their project"""

    verb, done = 'reassign', 'reassigned'
    statuses = ('found', 'quarantined', 'approved')

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--to-user',
            metavar='<user>',
            required=True,
            help='The new owner (name or ID)',
        )
        parser.add_argument(
            '--to-user-domain',
            metavar='<domain>',
            help='Domain of the new owner (name or ID), where names collide',
        )

    def arguments(self, args: argparse.Namespace) -> client.Json:
        return {'user_id': lookup.user_id(
            self.app.client_manager, args.to_user, args.to_user_domain)}
