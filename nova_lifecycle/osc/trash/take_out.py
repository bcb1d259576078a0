# SPDX-License-Identifier: Apache-2.0
"""What restore and purge share: choose servers, ask, act and wait."""

import abc
import argparse

from osc_lib import exceptions

from nova_lifecycle.osc import base
from nova_lifecycle.osc import client
from nova_lifecycle.osc.trash import entries


def _option(name: str) -> str:
    return '--' + name.replace('_', '-')


class TakeOut(base.Command):
    """A server action, on the servers that are named or that filters find."""

    verb: str
    outcome: str
    caution = ''
    name_help = entries.PATTERN_HELP

    @abc.abstractmethod
    def start(self, entry: client.Json, args: argparse.Namespace) -> None:
        """Ask Nova for the action."""

    @abc.abstractmethod
    def is_done(self, server_id: str, entry: client.Json | None) -> bool:
        """Judge by the trash entry, None once gone; raise on failure."""

    @abc.abstractmethod
    def foresee(self, entry: client.Json, args: argparse.Namespace) -> None:
        """Warn of what someone who has yet to decide would want to know."""

    def conclude(self, entry: client.Json) -> None:
        """Say what is known only once a wait has ended."""

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        entries.add_server_argument(parser, '*')
        entries.add_filters(parser, self.name_help)
        parser.add_argument(
            '--dry-run',
            action='store_true',
            help=f'List the servers that would be {self.outcome}, and change '
                 'nothing',
        )
        parser.add_argument(
            '-y', '--yes',
            action='store_true',
            help='Do not ask before acting on the servers that filters find',
        )
        base.add_wait_options(parser, until=f'each server is {self.outcome}')

    def filters_given(self, args: argparse.Namespace) -> list[str]:
        return [name for name in entries.FILTERS
                if getattr(args, name) is not None]

    def take_action(self, parsed_args: argparse.Namespace) -> None:
        args = parsed_args
        given = self.filters_given(args)
        if args.server and given:
            raise exceptions.CommandError(
                f'Name the servers or select them with {_option(given[0])}, '
                'not both.')
        if not args.server and not given:
            raise exceptions.CommandError(
                f'Name the servers to {self.verb}, or select them with any '
                f'of {", ".join(map(_option, entries.FILTERS))}.')
        self.api.require_plugin()
        if args.server:
            self._act(args.server, {}, args)
        else:
            self._act_on_selection(args)

    def _act_on_selection(self, args: argparse.Namespace) -> None:
        listing = entries.select(self, args)
        # Of servers that had one address in turn, the last gets it back.
        found = {entry['id']: entry
                 for entry in entries.latest_first(listing.items)}
        if not found:
            nothing = 'No server in the trash matches.'
            if not args.all_projects and args.project is None:
                nothing += ' Only your own project was searched.'
            if not args.dry_run:
                raise exceptions.CommandError(nothing)
            self.say(nothing)
        elif not (args.yes or args.dry_run):
            self._confirm(list(found.values()), args)
        self._act(list(found), found, args)
        if listing.unavailable_cells:
            raise exceptions.CommandError(
                'More servers may match in the cells that did not answer. '
                'Run the command again when they are back.')

    def _confirm(
        self, found: list[client.Json], args: argparse.Namespace,
    ) -> None:
        if not (self.app.stdin and self.app.stdin.isatty()):
            raise exceptions.CommandError(
                f'Nothing was changed: standard input is not a terminal, so '
                f'nobody can be asked. Pass --yes to {self.verb} the '
                f'{len(found)} server(s) that match, or --dry-run to list '
                'them.')
        for entry in found:
            self.say(entries.describe(self, entry))
            self.foresee(entry, args)
        self.ask(
            f'{self.verb.capitalize()} {len(found)} server(s)?{self.caution}')

    def _act(
        self,
        targets: list[str],
        selected: dict[str, client.Json],
        args: argparse.Namespace,
    ) -> None:
        found = dict(selected)
        numbers = {target: n for n, target in enumerate(selected, 1)}

        def report(target: str, news: str) -> None:
            if selected:
                self.say(f'[{numbers[target]}/{len(selected)}] '
                         f'{entries.label(found[target])}: {news}')

        def start(target: str) -> None:
            if target not in found:
                found[target] = entries.find(self, target, args.all_projects)
            if args.dry_run:
                print(f'Would {self.verb} '
                      f'{entries.describe(self, found[target])}',
                      file=self.app.stdout, flush=True)
                self.foresee(found[target], args)
            else:
                self.start(found[target], args)
                report(target, f'{self.verb} accepted')

        def wait(target: str) -> None:
            server_id = found[target]['id']
            base.wait_until(lambda: self._poll(server_id), args.timeout,
                            f'server {server_id} to be {self.outcome}')
            self.conclude(found[target])
            report(target, self.outcome)

        batch = base.Batch(self.verb, targets)
        batch.each(start)
        if args.wait and not args.dry_run:
            batch.each(wait)
        batch.finish()

    def _poll(self, server_id: str) -> bool:
        try:
            # From 1.3 on, each look would ask Neutron and Cinder too.
            entry = entries.get(self.api.capped(client.FIRST), server_id)
        except client.NotFound:
            entry = None
        return self.is_done(server_id, entry)

    def live_server(self, server_id: str) -> client.Json | None:
        try:
            server: client.Json = self.api.get(
                f'/servers/{server_id}')['server']
        except client.NotFound:
            return None
        return None if server['status'] == 'DELETED' else server
