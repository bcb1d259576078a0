# SPDX-License-Identifier: Apache-2.0
"""``openstack server trash retention list|show|set|unset``."""

import argparse
import logging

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

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument(
            'project',
            metavar='<project>',
            help='Project (name or ID)',
        )
        lookup.add_domain_option(parser, 'project')

    def rule_path(self, args: argparse.Namespace) -> str:
        return client.path('retentions', lookup.project_id(
            self.app.client_manager, args.project, args.project_domain))


class ListRetention(base.Lister):
    """List the projects that have a trash rule of their own (admin only)"""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        base.add_paging_options(parser)

    def take_action(self, parsed_args: argparse.Namespace) -> base.Table:
        listing = self.api.list_all(
            client.path('retentions'), 'retentions',
            limit=parsed_args.limit, marker=parsed_args.marker)
        return base.table(
            {
                'Project ID': 'project_id',
                'Retention': 'retention',
                'Seconds': 'seconds',
                'Max Servers': 'max_servers',
            },
            map(_readable, listing.items))


class ShowRetention(_ProjectCommand, base.ShowOne):
    """Show how long a project's deleted servers are kept (admin only)"""

    def take_action(self, parsed_args: argparse.Namespace) -> base.Record:
        reply = self.api.get(self.rule_path(parsed_args))
        return base.record(_readable(reply['retention']))


class SetRetention(_ProjectCommand):
    """Set a project's trash retention or cap (admin only)"""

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

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        given = {
            'seconds': parsed_args.retention,
            'max_servers': parsed_args.max_servers,
        }
        changes = {k: v for k, v in given.items() if v is not None}
        if not changes:
            raise exceptions.CommandError(
                'Nothing to set. Give --retention or --max-servers.')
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

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        api = self.api
        path = self.rule_path(parsed_args)
        if parsed_args.retention == parsed_args.max_servers:
            api.delete(path)
        else:
            key = 'seconds' if parsed_args.retention else 'max_servers'
            api.put(path, {'retention': {key: None}})
