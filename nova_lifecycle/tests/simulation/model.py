# SPDX-License-Identifier: Apache-2.0
"""What the simulator has been promised, kept apart from what Nova says."""

import dataclasses
import datetime


class Broken(BaseException):
    """An invariant does not hold. No ``except Exception`` hides it."""


def require(condition, message):
    if not condition:
        raise Broken(message)


@dataclasses.dataclass(eq=False)
class Server:
    id: str
    name: str
    #: The root volume, if it boots from one.
    root_volume: str | None
    #: Nova made a port for it.
    has_port: bool
    #: A port and a data volume that its user made, and a delete leaves.
    own_port: str | None = None
    own_volume: str | None = None
    #: A delete leaves its root volume too.
    keeps_root: bool = False
    #: What its guest last wrote. None until then, and once it is given up.
    data: str | None = None
    #: Someone has asked for it to be deleted for good.
    doomed: bool = False
    #: Set while it is in the trash: the earliest time for its purge.
    purge_at: datetime.datetime | None = None
    held: bool = False
    #: Why it may enter the trash, or leave it.
    approved: bool = False
    restoring: bool = False
    #: It was deleted under ``release``, and nobody has asked for it back.
    releases: bool = False
    protected: bool = False
    scheduled: bool = False
    #: What rebuilds have replaced, each with the time until which it is kept.
    replaced: dict = dataclasses.field(default_factory=dict)
    #: A rebuild may have let go of its root volume, to copy that.
    rebuilt: bool = False
    #: Its latest restore asked for it to stay off.
    stays_off: bool = False
    #: A fault has hit one of Nova's own operations that the plugin has no part
    #: in, and that leaves ports, attachments or allocations behind in stock.
    nova_may_leak: bool = False
    #: Its row, as of the last step; None once it is gone.
    row: object = None

    def __repr__(self):
        return self.name

    @property
    def path(self):
        return f'servers/{self.id}'

    @property
    def settings_path(self):
        return f'os-lifecycle/{self.path}'

    @property
    def kept_volumes(self):
        return list(filter(
            None, (self.own_volume, self.keeps_root and self.root_volume)))

    @property
    def is_released(self):
        return self.releases and (
            self.row is None or self.row.vm_state == 'soft-delete')

    @property
    def in_trash(self):
        return self.row is not None and (
            self.row.vm_state == 'soft-delete' or
            self.row.task_state == 'soft-deleting')

    def may_be_gone(self, now):
        return self.doomed or (
            self.purge_at is not None and self.purge_at <= now and
            not self.held)
