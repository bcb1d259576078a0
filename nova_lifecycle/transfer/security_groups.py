# SPDX-License-Identifier: Apache-2.0
"""Copy security groups, which Neutron cannot give to another project."""

from collections import abc

from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters import neutron_resources
from nova_lifecycle.adapters import types
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import rules

_REMOTES = {'remote_group_id': 'security_groups',
            'remote_address_group_id': 'address_groups'}


def _mark(group_id: str, transfer_id: str = '') -> str:
    """Return a copy's description, by which it is found again."""
    return f'Copy of security group {group_id}, for transfer {transfer_id}'


def _may_keep(
    context: types.Context, new: records.Plan, found: records.Json | None,
) -> bool:
    # Even if it is shared, the old project could still change its own.
    return found is not None and (
        found['project_id'] != new.from_project_id and
        neutron_resources.is_open_to(context, new.project_id, found))


def plan(
    context: types.Context, new: records.Plan, group_ids: abc.Set[str],
) -> dict[str, int]:
    """Return what the copies need of Neutron's quota."""
    originals = {
        id: group for id in sorted(group_ids)
        if (group := neutron.get(context, 'security_groups', id)) and
        not _may_keep(context, new, group)}
    if not originals:
        return {}
    wanted = {id: _rules_to_copy(context, new, group, originals.keys())
              for id, group in originals.items()}
    there = neutron.find(context, 'security_groups', project_id=new.project_id)
    copies = rules.reusable(wanted, {
        id: each for id in originals for each in there
        if (each.get('description') or '').startswith(_mark(id))})
    # Nova looks groups up by name, and Neutron keeps this one for itself.
    taken = {'default', *(each['name'] for each in there)}
    for id, group in originals.items():
        name = group['name']
        if name.lower() in taken or name in taken:
            name = f'{name[:240]}-{id[:8]}'
        taken.add(name)
        new.security_groups[id] = {
            'name': name, 'rules': wanted[id], 'copy': copies.get(id),
            'stateful': group.get('stateful', True)}
        new.change('security_group', id, (
            f'Its earlier copy {copies[id]} is used.' if id in copies
            else f'Is copied, as "{name}".'))
    fresh = originals.keys() - copies.keys()
    return {'security_group': len(fresh),
            'security_group_rule': sum(len(wanted[id]) for id in fresh)}


def _rules_to_copy(
    context: types.Context, new: records.Plan, group: records.Json,
    copied: abc.Set[str],
) -> list[rules.Rule]:
    kept = []
    for rule in rules.rules_of(group):
        stays = [
            rule[name] for name, kind in _REMOTES.items()
            if name in rule and rule[name] not in copied and not _may_keep(
                context, new, neutron_resources.get(context, kind, rule[name]))
        ]
        if stays:
            new.warn(f'The copy of security group {group["id"]} lacks its '
                     f'rules about group {stays[0]}, which stays behind.')
        else:
            kept.append(rule)
    return kept


def _made(
    context: types.Context, transfer: records.Transfer, group_id: str,
) -> list[records.Json]:
    return neutron.find(
        context, 'security_groups', project_id=transfer.plan.project_id,
        description=_mark(group_id, transfer.id))


def copy(context: types.Context, transfer: records.Transfer) -> None:
    """Safe to repeat. The copies are noted in the transfer's progress."""
    plan, copies = transfer.plan, transfer.progress.successors
    owner = {'project_id': plan.project_id}
    fresh = {}
    for id, group in plan.security_groups.items():
        if not group['copy']:
            begun = _made(context, transfer, id)
            fresh[id] = begun[0] if begun else (
                neutron_resources.create(context, 'security_group', {
                    **owner, 'name': group['name'],
                    'description': _mark(id, transfer.id),
                    **({} if group['stateful'] else {'stateful': False})}))
        copies[id] = group['copy'] or fresh[id]['id']
    for id, made in fresh.items():
        wanted = {rules.meaning(rule): rule for rule in (
            rules.translated(each, copies)
            for each in plan.security_groups[id]['rules'])}
        # Neutron starts a group with rules of its own, which may be wider.
        for rule in made['security_group_rules']:
            if wanted.pop(rules.meaning(rule), None) is None:
                neutron_resources.delete(
                    context, 'security_group_rule', rule['id'])
        for rule in wanted.values():
            neutron_resources.create(context, 'security_group_rule', {
                **rule, **owner, 'security_group_id': made['id']})


def delete_copies(context: types.Context, transfer: records.Transfer) -> None:
    for id in transfer.plan.security_groups:
        for made in _made(context, transfer, id):
            try:
                neutron_resources.delete(context, 'security_group', made['id'])
            except neutron.Refused as error:
                transfer.plan.warn(
                    f'Security group {made["id"]} is left in project '
                    f'{transfer.plan.project_id}: {error}.')
