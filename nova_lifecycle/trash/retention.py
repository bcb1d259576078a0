# SPDX-License-Identifier: Apache-2.0
"""How long, and how many, deleted servers a project's trash keeps."""

import dataclasses

from nova_lifecycle.adapters import types
from nova_lifecycle import conf
from nova_lifecycle.trash import entry
from nova_lifecycle.trash import store

KEEP, RELEASE = 'keep', 'release'


@dataclasses.dataclass(frozen=True)
class Retention:
    project_id: str
    #: 0 deletes at once.
    seconds: int
    max_servers: int | None
    #: Whether the project has no rule of its own.
    default: bool
    attachments: str = KEEP


def trash_is_on() -> bool:
    return conf.CONF.reclaim_instance_interval > 0


def from_rule(project_id: str, rule: store.Rule | None) -> Retention:
    seconds = min(conf.CONF.reclaim_instance_interval, entry.MAX_RETENTION)
    max_servers = conf.CONF.lifecycle.trash_max_servers
    if rule is not None and rule.seconds is not None:
        seconds = rule.seconds
    if rule is not None and rule.max_servers is not None:
        max_servers = rule.max_servers
    return Retention(
        project_id, seconds if trash_is_on() else 0, max_servers, rule is None,
        (rule and rule.attachments) or conf.CONF.lifecycle.trash_attachments)


def for_project(context: types.Context, project_id: str) -> Retention:
    return from_rule(project_id, store.get(context, project_id))
