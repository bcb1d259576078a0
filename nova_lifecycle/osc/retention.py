# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash retention list|show|set|unset``."""

import argparse
import logging
import typing as ty

from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc import lookup
from nova_lifecycle.osc import values

LOG = logging.getLogger(__name__)


def _readable(rule: client.Json) -> client.Json:
    seconds = rule['seconds']
    retention = None if seconds is None else values.format_duration(seconds)
    return {**rule, 'retention': retention}


class _ProjectCommand(base.Command):
    defaults_to_own = False

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'project',
            metavar='<project>',
            nargs='?' if self.defaults_to_own else None,
            help='Project (name or ID)' + (
                '; your own by default' if self.defaults_to_own else ''),
        )
        lookup.add_domain_option(parser, 'project')

    def rule_path(self, args: argparse.Namespace) -> str:
        manager: ty.Any = self.app.client_manager
        if args.project is not None:
            return client.path('retentions', lookup.project_id(
                manager, args.project, args.project_domain))
        if own := getattr(manager.auth_ref, 'project_id', None):
            return client.path('retentions', own)
        raise exceptions.CommandError(
            'Your token is for no project. Give the name or ID of one.')


class ListRetention(base.Lister):
    """List the projects that have a trash rule of their own (admin only)"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        listing = self.api.list_all(
            client.path('retentions'), 'retentions',
            limit=parsed_args.limit, marker=parsed_args.marker)
        columns = {
            'Project ID': 'project_id',
            'Retention': 'retention',
            'Seconds': 'seconds',
            'Max Servers': 'max_servers',
        }
        if self.api.supports(client.V1_3) and base.shows_added_column(
                parsed_args, 'Attachments'):
            columns['Attachments'] = 'attachments'
        return base.table(columns, map(_readable, listing.items))


class ShowRetention(_ProjectCommand, base.ShowOne):
    """Show how long a project's deleted servers are kept"""

    defaults_to_own = True

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        with self.api.members_need(client.V1_3, 'reading the retention'):
            rule = self.api.get(self.rule_path(parsed_args))['retention']
        return base.record({
            **_readable(rule),
            'project_name': self.names.of('project', rule['project_id'])})


class SetRetention(_ProjectCommand):
    """Set a project's trash retention, cap or attachments (admin only)"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--retention',
            metavar='<duration>',
            type=values.duration,
            help='Keep deleted servers this long, such as 7d or 36h; 0 makes '
                 'a delete final',
        )
        parser.add_argument(
            '--max-servers',
            metavar='<count>',
            type=values.count,
            help='Refuse a delete once the trash holds this many servers',
        )
        parser.add_argument(
            '--attachments',
            choices=('keep', 'release'),
            help='keep: a server in the trash holds its ports and volumes. '
                 'release: it lets them go as a stock delete does, and a '
                 'restore takes back those that are still free',
        )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        given = {
            'seconds': parsed_args.retention,
            'max_servers': parsed_args.max_servers,
            'attachments': parsed_args.attachments,
        }
        changes = {k: v for k, v in given.items() if v is not None}
        if not changes:
            raise exceptions.CommandError(
                'Nothing to set. Give --retention, --max-servers or '
                '--attachments.')
        if parsed_args.attachments:
            self.api.require(client.V1_3, '--attachments')
        self.api.put(self.rule_path(parsed_args), {'retention': changes})
        if parsed_args.retention == 0:
            LOG.warning('From now on a delete in this project is final.')


class UnsetRetention(_ProjectCommand):
    """Put a project back on the cloud's trash defaults (admin only)"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            '--retention',
            action='store_true',
            help='Unset the retention alone',
        )
        parser.add_argument(
            '--max-servers',
            action='store_true',
            help='Unset the cap alone',
        )
        parser.add_argument(
            '--attachments',
            action='store_true',
            help='Unset the choice of keep or release alone',
        )

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        api = self.api
        if parsed_args.attachments:
            api.require(client.V1_3, '--attachments')
        given = {
            'seconds': parsed_args.retention,
            'max_servers': parsed_args.max_servers,
        }
        if api.supports(client.V1_3):
            given['attachments'] = parsed_args.attachments
        unset = {key: None for key, value in given.items() if value}
        path = self.rule_path(parsed_args)
        if len(unset) in (0, len(given)):
            api.delete(path)
        else:
            api.put(path, {'retention': unset})
