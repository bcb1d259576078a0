# SPDX-License-Identifier: Apache-2.0
"""Take a transfer as far as it can go now, under a claim on its row.

``preparing`` does only what can be undone. ``moving`` can be undone until a
volume has changed owner, and from then on is tried until it is done. Every
step is safe to repeat.
"""

from collections import abc
import contextlib
import functools
import typing as ty

from oslo_log import log as logging

from nova_lifecycle.adapters import glance
from nova_lifecycle.adapters import neutron
from nova_lifecycle.adapters.nova import actions as action_log
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import placement
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle import exceptions
from nova_lifecycle.runtime import hooks
from nova_lifecycle.runtime import leases
from nova_lifecycle.runtime import notifications
from nova_lifecycle import states
from nova_lifecycle.transfer import handover
from nova_lifecycle.transfer import holding
from nova_lifecycle.transfer import on_host
from nova_lifecycle.transfer import planner
from nova_lifecycle.transfer import ports
from nova_lifecycle.transfer import records
from nova_lifecycle.transfer import released
from nova_lifecycle.transfer import security_groups
from nova_lifecycle.transfer import store
from nova_lifecycle.transfer import volumes

LOG = logging.getLogger(__name__)

#: For ``Feature.after``: a server has its new owner, and has been let go.
TRANSFERRED = 'transferred'
#: Our entry in a server's action log.
ACTION = 'transfer'

CLAIM_SECONDS = 120


@contextlib.contextmanager
def claimed(transfer_id: str) -> abc.Iterator['Job | None']:
    """Yield None if it has ended, or another process is at work on it."""
    context = contexts.admin()
    lease = leases.claim(context, store.CLAIMS, transfer_id, CLAIM_SECONDS)
    try:
        transfer = lease and store.get(context, transfer_id)
        yield (Job(context, transfer, lease)
               if lease and transfer and not transfer.has_ended else None)
    finally:
        if lease:
            lease.release(context)


def advance(transfer_id: str) -> None:
    with contextlib.suppress(leases.Lost), claimed(transfer_id) as job:
        if job:
            job.run()


def _is_refusal(error: Exception) -> bool:
    """Whether someone has said no, so that waiting is of no use."""
    return not isinstance(error, exceptions.Overtaken) and isinstance(error, (
        exceptions.BadRequest, exceptions.Conflict, exceptions.Forbidden,
        exceptions.NotFound, neutron.Refused))


class Job:

    def __init__(
        self, context: types.Context, transfer: records.Transfer,
        lease: leases.Lease,
    ) -> None:
        self.context = contexts.acting_for(context, transfer.requested_by)
        self.transfer = transfer
        self._lease = lease

    @property
    def plan(self) -> records.Plan:
        return self.transfer.plan

    def _save(self, **values: ty.Any) -> None:
        vars(self.transfer).update(values)
        store.save(self.context, self._lease, self.transfer)

    def _once(self, step: str, work: abc.Callable[[], object]) -> None:
        if step not in self.transfer.progress.steps:
            work()
            self.transfer.progress.steps.append(step)
            self._save()

    def _servers(self) -> abc.Iterator[types.Instance]:
        """Yield those that still exist, as they are now."""
        for server_id in self.transfer.server_ids:
            self._lease.renew(self.context)
            try:
                instance = planner.load(self.context, server_id)
            except exceptions.NotFound:
                continue
            yield instance

    def _each(
        self, step: str, work: abc.Callable[[types.Instance], object],
    ) -> None:
        def for_all() -> None:
            for instance in self._servers():
                work(instance)

        self._once(step, for_all)

    def call_off(self, why: str) -> None:
        self._save(status=records.UNDOING, message=why)

    def run(self) -> None:
        phases = {records.PREPARING: self._prepare, records.MOVING: self._move,
                  records.UNDOING: self._undo}
        while not self.transfer.has_ended:
            try:
                phases[self.transfer.status]()
            except leases.Lost:
                raise
            except Exception as error:
                if not self._gives_up_on(error):
                    return

    def _gives_up_on(self, error: Exception) -> bool:
        transfer = self.transfer
        known = isinstance(error, (
            holding.Later, exceptions.LifecycleError, neutron.Refused))
        if not known:
            LOG.error('A step of transfer %s failed', transfer.id,
                      exc_info=error)
        why = (str(error) if known else
               f'{type(error).__name__}: {error}')[:2000]
        if transfer.status == records.UNDOING:
            # Its message says why it is undone.
            LOG.warning('The undo of transfer %s waits: %s', transfer.id, why)
            return False
        self._save(message=why)
        if not _is_refusal(error):
            impatience = self._why_not_wait()
            if impatience is None:
                return False
            why = f'{impatience} {why}'
        if gives_up := self._has_moved_nothing():
            self.call_off(why)
        return gives_up

    def _why_not_wait(self) -> str | None:
        if self.transfer.created_at <= clock.after(
                -conf.CONF.lifecycle.transfer_timeout):
            return 'It took too long.'
        return next((
            f'It would have held up the evacuation of server {each.uuid}.'
            for each in self._servers()
            if states.is_in_transfer(each) and holding.host_is_fenced(each)
        ), None)

    def _has_moved_nothing(self) -> bool:
        if self.transfer.status == records.PREPARING:
            return True
        try:
            return 'volumes' not in self.transfer.progress.steps and (
                not volumes.any_has_moved(self.context, self.plan))
        except Exception as error:
            LOG.warning('Cinder does not say how far transfer %s has got: %s',
                        self.transfer.id, error)
            return False

    # Preparing

    def _prepare(self) -> None:
        self._hold_all()
        self._once('plan', self._plan_again)
        security_groups.copy(self.context, self.transfer)
        ports.make_successors(self.context, self.transfer, self._save)
        # Here, since Placement refuses any write on a host that is too full.
        for instance in self._servers():
            placement.write_user(self.context, instance.uuid,
                                 self.plan.user_id, self.plan.project_id)
        self._hold_all()
        self.transfer.progress.steps.append('prepared')
        self._save(status=records.MOVING, message=None)

    def _hold_all(self) -> None:
        waits, found = [], 0
        for instance in self._servers():
            found += 1
            try:
                holding.hold(self.transfer, instance, self._save)
            except holding.Later as wait:
                waits.append(wait)
        if self.transfer.status == records.PREPARING and (
                found < len(self.transfer.server_ids)):
            raise exceptions.NotFound('A server has been deleted.')
        if waits:
            raise waits[0]

    def _plan_again(self) -> None:
        """Only now can nothing be attached or detached any more."""
        was = self.plan
        new = planner.make(
            self.context, list(self._servers()), was.user_id, was.project_id,
            was.network_id, self.transfer.id)
        if new.blockers:
            was.blockers = new.blockers
            raise exceptions.Conflict(' '.join(map(str, new.blockers)))
        # It has been stopped since.
        new.changes = [
            next((first for first in was.changes if first[:2] == each[:2]),
                 each) if each.kind == 'server' else each
            for each in new.changes]
        self.transfer.plan = new

    # Moving

    def _move(self) -> None:
        transfer = self.transfer
        if 'schedules' not in transfer.progress.steps:
            self._hold_all()
        self._once('volumes', self._move_volumes)
        if self.plan.leaves_project:
            self._each('unplug', lambda instance: holding.step_on_host(
                instance, 'unplug_for_transfer'))
            self._once('images', self._move_images)
        self._once('groups', functools.partial(
            handover.give_groups, self.context, self.plan))
        self._each(planner.COUNTED, functools.partial(
            handover.give_server, self.plan))
        if self.plan.leaves_project:
            self._each('ports', lambda instance: ports.replace(
                self.context, transfer, instance.uuid, self._save))
            self._each('connect', self._connect)
            self._each('manifests', functools.partial(
                released.follow, self.context, transfer))
        self._once('schedules', functools.partial(
            handover.give_schedules, self.context, self.plan))
        self._each('announce', self._announce)
        self._let_go()
        self._each('tell', lambda instance: hooks.after(
            TRANSFERRED, instance.obj_context, instance))
        self._save(status=records.DONE, message=None)

    def _move_volumes(self) -> None:
        for volume_id, was in self.plan.volumes.items():
            self._lease.renew(self.context)
            volumes.move(self.context, volume_id, self.plan.project_id,
                         was['status'], was['attachments'])

    def _move_images(self) -> None:
        for image_id in self.plan.images:
            self._lease.renew(self.context)
            glance.give(self.context, image_id, self.plan.project_id)

    def _connect(self, instance: types.Instance) -> None:
        cell = instance.obj_context
        in_order = ports.in_order(self.transfer, instance.uuid)
        if not holding.step_on_host(
            instance, 'connect_after_transfer', ports=in_order,
            old_attachments=volumes.attachments_of(self.plan, instance.uuid),
        ):
            on_host.record_ports(cell, instance, in_order)
            volumes.reserve_anew(cell, self.plan, instance)

    def _announce(self, instance: types.Instance) -> None:
        plan, cell = self.plan, instance.obj_context
        detail = {
            'transfer_id': self.transfer.id,
            'from_user_id': plan.servers[instance.uuid],
            'from_project_id': plan.from_project_id,
            'to_user_id': plan.user_id, 'to_project_id': plan.project_id}
        action_log.start(contexts.renewed(cell), instance, ACTION)
        notifications.about_server(
            cell, 'server.transferred', instance, **detail)
        if plan.leaves_project:
            before = instance.obj_clone()
            before.project_id = plan.from_project_id
            notifications.about_server(
                cell, 'server.transferred_away', before, **detail,
                launched_at=plan.launched.get(instance.uuid),
                flavor_id=instance.flavor.flavorid)

    # Letting go

    def _let_go(self) -> None:
        self._each(
            'let go', functools.partial(holding.release, self.transfer))
        for instance in self._servers():
            if instance.uuid in self.transfer.progress.stopped:
                holding.start(instance)
                self.transfer.progress.stopped.remove(instance.uuid)
                self._save()

    # Undoing

    def _undo(self) -> None:
        transfer, plan = self.transfer, self.plan
        if 'plan' in transfer.progress.steps:
            self._each('unreserve', self._give_back)
            self._once('unmake ports', functools.partial(
                ports.delete_successors, self.context, transfer))
            self._once('unmake groups', functools.partial(
                security_groups.delete_copies, self.context, transfer))
        self._let_go()
        self._each('announce', lambda instance: notifications.about_server(
            instance.obj_context, 'server.transfer_undone', instance,
            transfer_id=transfer.id, reason=transfer.message,
            to_user_id=plan.user_id, to_project_id=plan.project_id))
        self._save(status=records.UNDONE)

    def _give_back(self, instance: types.Instance) -> None:
        placement.write_user(self.context, instance.uuid, instance.user_id,
                             instance.project_id)
        progress = self.transfer.progress
        if not (states.is_in_transfer(instance) and
                'prepared' in progress.steps):
            return
        volumes.reserve_anew(instance.obj_context, self.plan, instance)
        if rival := volumes.rival_of(self.context, self.plan, instance.uuid):
            self.plan.warn(
                f'Server {instance.uuid} is left stopped, as server {rival} '
                f'has attached one of its volumes. Detach it there first.')
            progress.stopped = [
                each for each in progress.stopped if each != instance.uuid]
