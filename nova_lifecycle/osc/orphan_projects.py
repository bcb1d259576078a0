# SPDX-License-Identifier: Apache-2.0
"""``openstack project orphan ...``: what deleted projects left."""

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

_STATUSES = ('found', 'approved', 'purging', 'purged')


def _lines(resources: list[client.Json]) -> str:
    # Names were chosen by users, and go to an administrator's terminal.
    return '\n'.join(values.printable(''.join((
        f'{each["fate"] or "":8}{each["kind"]} {each["id"]}',
        f' {each["name"]!r}' if each['name'] else '',
        f': {each["reason"]}' if each['reason'] else '',
    ))) for each in resources)


class _Resources(columns.FormattableColumn):

    def human_readable(self) -> str:
        return _lines(self.machine_readable())


class _ByKind(columns.FormattableColumn):

    def human_readable(self) -> str:
        return '\n'.join(values.printable(f'{kind}: {value}')
                         for kind, value in self.machine_readable().items())


def _warn_of_unread(projects: list[client.Json]) -> None:
    reasons = {reason: None for project in projects
               for reason in project['unread'].values()}
    for reason in reasons:
        LOG.warning('This is incomplete. %s', values.printable(reason))


class _Command(base.Command):

    @property
    def api(self) -> client.Client:
        api = super().api
        api.require(client.V1_6, 'A deleted project')
        return api


class ListProject(_Command, base.Lister):
    """List the deleted projects that still own something"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            '--status', choices=_STATUSES, help='Only projects at this step')
        parser.add_argument(
            '--long', action='store_true', help='List more fields')
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        projects = self.api.list_all(
            client.path('orphan-projects'), 'orphan_projects',
            limit=parsed_args.limit, marker=parsed_args.marker,
            status=parsed_args.status).items
        _warn_of_unread(projects)
        headings = {'ID': 'id', 'Status': 'status', 'Resources': 'counts',
                    'Purge At': 'purge_at'}
        if parsed_args.long:
            headings |= {'First Seen At': 'first_seen_at',
                         'Approved By': 'approved_by', 'Note': 'note'}
        return base.table(headings, (
            {**each, 'counts': _ByKind(each['counts'])} for each in projects))


class _OnProject(_Command):

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'project', metavar='<project>', type=values.not_blank,
            help='Deleted project (ID: it has no name any more)')

    def fetch(self, args: argparse.Namespace) -> client.Json:
        return dict(self.api.get(client.path(
            'orphan-projects', args.project.strip()))['orphan_project'])


class ShowProject(_OnProject, base.ShowOne):
    """Show what a deleted project's purge deletes, and what stays and why"""

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        project = self.fetch(parsed_args)
        _warn_of_unread([project])
        return base.record({
            **project, 'resources': _Resources(project['resources']),
            'counts': _ByKind(project['counts']),
            'unread': _ByKind(project['unread'])})


class _Action(_OnProject):

    verb: ty.ClassVar[str]

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--dry-run', action='store_true',
            help='Make every check, and change nothing')
        parser.add_argument(
            '-y', '--yes', action='store_true', help='Do not ask first')
        base.add_wait_options(parser, until='it has ended')

    def act(self, args: argparse.Namespace, **options: ty.Any) -> client.Json:
        return self.api.post(
            client.path('orphan-projects', args.project.strip(), 'action'),
            {self.verb: {name: value for name, value in options.items()
                         if value is not None}})

    def warn(self, reply: client.Json) -> None:
        for warning in reply['warnings']:
            LOG.warning('%s', values.printable(warning))

    def write(self, text: str) -> None:
        print(text, file=self.app.stdout, flush=True)

    def await_end(self, args: argparse.Namespace) -> client.Json | None:
        """Return the project, once no work is left; None if it is gone."""
        seen: list[client.Json | None] = [None]

        def has_ended() -> bool:
            last = seen[0]
            try:
                project = seen[0] = self.fetch(args)
            except client.NotFound:
                seen[0] = None
                return True
            ended = not project['pending'] and (
                project['status'] in ('found', 'purged'))
            if not ended and project['note'] not in (
                    None, last and last['note']):
                self.say(values.printable(project['note']))
            return ended

        base.wait_until(has_ended, args.timeout, f'project {args.project}')
        return seen[0]

    def fail_on_note(self, project: client.Json | None) -> None:
        if project and project['note'] and not project['pending']:
            raise exceptions.CommandError(values.printable(project['note']))


class ApproveProject(_Action):
    """Let all that a deleted project left be deleted, after a grace period"""

    verb = 'approve'

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--grace-period', metavar='<duration>', type=values.duration,
            help="Wait this long, such as 1d or 0, in place of the cloud's "
                 'grace period. It also shortens an earlier approval')
        parser.add_argument(
            '--trash-retention', metavar='<duration>', type=values.duration,
            help='After that, keep its servers in the trash this long at most')
        parser.add_argument(
            '--plan', metavar='<plan>', type=values.not_blank,
            help='Refuse unless this is still the "plan" that "show" gives')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        options = {'grace_period': parsed_args.grace_period,
                   'trash_retention': parsed_args.trash_retention}
        planned = self.act(
            parsed_args, dry_run=True, **options,
            plan=parsed_args.plan and parsed_args.plan.strip(),
        )['orphan_project']
        self.write(_lines(planned['resources']))
        count = sum(each['fate'] == 'delete' for each in planned['resources'])
        what = f'{count} resource(s) of project {planned["id"]}'
        if parsed_args.dry_run:
            self.write(f'{what} would be deleted, from {planned["purge_at"]}.')
            return
        if not parsed_args.yes:
            self.ask(f'Delete {what}, from {planned["purge_at"]}?')
        # What is approved is what was printed, whatever a scan finds since.
        reply = self.act(parsed_args, plan=planned['plan'], **options)
        self.warn(reply)
        self.write(f'{what} will be deleted, from '
                   f'{reply["orphan_project"]["purge_at"]}.')
        if parsed_args.wait:
            self._await_purge(parsed_args, planned)

    def _await_purge(
        self, args: argparse.Namespace, planned: client.Json,
    ) -> None:
        project = self.await_end(args)
        if not project or project['status'] != 'purged':
            raise exceptions.CommandError(
                f'Project {planned["id"]} was released, or exists again.')
        kept = [each for each in project['resources']
                if each['fate'] == 'keep']
        self.write(f'It is purged. {len(kept)} resource(s) stay.')
        if kept:
            self.write(_lines(kept))


class ReleaseProject(_Action):
    """Withdraw a deleted project's approval, and put its servers back"""

    verb = 'release'

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        reply = self.act(parsed_args, dry_run=parsed_args.dry_run)
        self.warn(reply)
        project = reply['orphan_project']
        self.write(f'Project {project["id"]} '
                   f'{"would be" if parsed_args.dry_run else "was"} released.')
        if parsed_args.wait and project['pending']:
            project = self.await_end(parsed_args)
        self.fail_on_note(project)


class TransferProject(_Action):
    """Give a deleted project's servers, volumes and images to another"""

    verb = 'transfer'

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        for owner in ('project', 'user'):
            parser.add_argument(
                f'--to-{owner}', metavar=f'<{owner}>', required=True,
                help=f'The new {owner} (name or ID)')
            parser.add_argument(
                f'--to-{owner}-domain', metavar='<domain>',
                help=f'Domain of the new {owner}, where names collide')
        parser.add_argument(
            '--network', metavar='<network>', type=values.not_blank,
            help='Network (name or ID) for the ports whose own the new '
                 'project cannot use')

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        manager: ty.Any = self.app.client_manager
        options = {
            'project_id': lookup.project_id(
                manager, parsed_args.to_project,
                parsed_args.to_project_domain),
            'user_id': lookup.user_id(
                manager, parsed_args.to_user, parsed_args.to_user_domain),
            'network_id': parsed_args.network and (
                manager.sdk_connection.network.find_network(
                    parsed_args.network, ignore_missing=False).id)}
        planned = self.act(parsed_args, dry_run=True, **options)
        self.write(_lines(planned['transfer']['resources']))
        self.warn(planned)
        if not planned['transfer']['possible']:
            raise exceptions.CommandError(
                'Something is blocked, so nothing was changed.')
        if parsed_args.dry_run:
            return
        if not parsed_args.yes:
            self.ask(f'Transfer these to project {options["project_id"]}?')
        self.act(parsed_args, **options)
        if parsed_args.wait:
            self.fail_on_note(self.await_end(parsed_args))
        self.write('The transfer is done.' if parsed_args.wait else
                   'The transfer has begun. "openstack project orphan show" '
                   'follows it.')
