# SPDX-License-Identifier: Apache-2.0
"""Examines one host, powers it off, and marks it once that is confirmed.

Nothing is remembered from one conductor to the next but that a fence has
begun. Whoever takes over asks the witnesses and reads the power again.
"""

import datetime
import time

from nova_lifecycle.adapters.nova import cells
from nova_lifecycle.adapters.nova import heartbeats
from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle import conf
from nova_lifecycle.fencing import agents
from nova_lifecycle.fencing import devices
from nova_lifecycle.fencing import notifications
from nova_lifecycle.fencing import programs
from nova_lifecycle.fencing import records
from nova_lifecycle.fencing import rules
from nova_lifecycle.fencing import store
from nova_lifecycle.fencing import survey
from nova_lifecycle.fencing import witnesses

#: Seconds between looks at a suspect host, and between tries of its devices.
LOOK_AGAIN = 10
TRY_AGAIN = 60
#: A BMC may say "off" this many seconds before the host has gone quiet.
DYING = 2
#: A request cuts no power later than this: the host may be back in use.
REQUEST_LASTS = datetime.timedelta(minutes=10)


def claim_seconds() -> int:
    """Return a little more than the longest step takes."""
    return max(
        conf.CONF.lifecycle.fence_agent_timeout, witnesses.longest()) + 10


class _Stop(Exception):
    """The host is not to be marked, for now."""

    def __init__(self, cause: str | None, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


class Attempt:

    def __init__(self, context: types.Context, claim: store.Claim) -> None:
        self._context, self._claim = context, claim
        self._host = claim.case.host
        self._user_id = (
            claim.case.fence_user_id if claim.case.is_requested else None)
        self._failures: list[str] = []
        self._testimony = rules.Testimony()
        #: Whether anything slow, or any switch, has followed the testimony.
        self._is_stale = True
        self._has_switched = False

    def run(self) -> bool:
        """Return whether the host has been marked."""
        try:
            self._end_with_mark(self._fence())
        except devices.Unusable as error:
            self._end_without(records.NO_DEVICE, (
                f'It cannot be fenced. {error} '
                f'{rules.BY_HAND.format(host=self._host)}'))
        except _Stop as stop:
            self._end_without(stop.cause, str(stop))
        return self._claim.case.fence_status == records.DONE

    def _fence(self) -> str:
        self._cell = self._reach_cell()
        case, cell = self._claim.case, survey.of_cell(self._cell)
        host = self._pulse(cell)
        if case.is_fencing and host.forced_down and not self._user_id:
            # The last conductor got as far as the mark.
            return str(case.fence_reason)
        if not self._user_id and (excuse := rules.excuse(case, cell)):
            raise _Stop(excuse.cause, excuse.reason)
        self._file = devices.load()
        levels = agents.levels(self._file.entry(self._host))
        verdict = self._judge()
        off = self._power_off(levels, verdict)
        if self._has_switched:
            time.sleep(DYING)
        # From here on, a heartbeat of any kind keeps the mark from being set.
        if self._user_id or self._has_switched:
            host = self._pulse(survey.of_cell(self._cell))
        self._listen()
        if sign := self._testimony.sign_of_life:
            raise _Stop(records.FENCE_FAILED, (
                f'{off} But {sign}, so it is not marked. That device may be '
                f"another machine's, which is then off. Check the file."))
        reason = f'{"" if verdict.cause else verdict.reason} {off}'.strip()
        self._begin(reason)
        self._claim.renew(fence_reason=reason)
        if not heartbeats.force_down(self._cell, host):
            raise _Stop(records.FENCE_FAILED, (
                f'{off} But it has sent a heartbeat since, so it is not '
                f'marked.'))
        return reason

    def _reach_cell(self) -> types.Context:
        for cell in cells.list_cells(self._context):
            if cell.uuid == self._claim.case.cell_id:
                return cells.target(self._context, cell)
        raise _Stop(None, 'Its cell has been deleted.')

    def _pulse(self, cell: rules.Cell) -> heartbeats.Pulse:
        if self._host not in cell.hosts:
            raise _Stop(None, 'Its service has been deleted.')
        return cell.hosts[self._host]

    def _listen(self) -> None:
        if self._is_stale:
            self._claim.renew()
            self._testimony = witnesses.listen(
                self._cell, self._file, self._host,
                survey.of_cell(self._cell).peers(self._host))
            self._is_stale = False

    def _judge(self) -> rules.Verdict:
        """Return a verdict that at least lets the power be read."""
        case = self._claim.case
        if self._user_id:
            if case.fence_at and clock.now() - case.fence_at > REQUEST_LASTS:
                return rules.Verdict(
                    records.FENCE_FAILED, 'The request waited too long for a '
                    'conductor. Ask again.', may_mark=True)
            return rules.Verdict(
                None, f'User {self._user_id} asked for it.', may_mark=True)
        self._listen()
        verdict = rules.judge(
            case, survey.of_cell(self._cell), self._testimony)
        if not verdict.may_mark:
            raise _Stop(verdict.cause, verdict.reason)
        return verdict

    def _power_off(
        self, levels: list[list[agents.Agent]], verdict: rules.Verdict,
    ) -> str:
        """Return a sentence on the devices that read off."""
        said_on: list[agents.Agent] = []
        for level in levels:
            try:
                for agent in level:
                    if not self._is_off(agent):
                        said_on.append(agent)
                        self._switch_off(agent, verdict)
                        said_on.pop()
                self._refuse_contradiction(said_on)
            except programs.Failed as error:
                self._failures.append(str(error))
                self._is_stale = True
            else:
                return (f'Its power is off, by '
                        f'{" and ".join(map(str, level))}.')
        raise _Stop(records.FENCE_FAILED, (
            f'No device confirmed that its power is off, so it is not marked. '
            f'{" ".join(self._failures)} '
            f'{rules.BY_HAND.format(host=self._host)}'))

    def _is_off(self, agent: agents.Agent) -> bool:
        self._claim.renew()
        return agent.is_off()

    def _switch_off(self, agent: agents.Agent, verdict: rules.Verdict) -> None:
        # Once more, as the devices have taken their time.
        verdict = verdict if verdict.cause else self._judge()
        if verdict.cause:
            raise _Stop(verdict.cause, verdict.reason)
        self._begin(verdict.reason)
        self._claim.renew()
        self._is_stale = self._has_switched = True
        try:
            agent.switch_off()
        except programs.Failed:
            # It may have worked all the same, only slowly.
            if not self._is_off(agent):
                raise
        else:
            if not self._is_off(agent):
                raise programs.Failed(f'{agent} still reads on.')

    def _refuse_contradiction(self, said_on: list[agents.Agent]) -> None:
        """A BMC that outlives its PDU's outlet has another supply."""
        for agent in said_on:
            try:
                if self._is_off(agent):
                    continue
            except programs.Failed:
                continue
            raise programs.Failed(
                f'Another device reads off, but {agent} still reads on.')

    def _begin(self, reason: str) -> None:
        """Write the intent, before the first step that cannot be undone."""
        case = self._claim.case
        if case.fence_status != records.RUNNING:
            self._claim.renew(
                fence_status=records.RUNNING, fence_reason=reason,
                fence_user_id=self._user_id,
                fence_at=case.fence_at if self._user_id else clock.now())
            self._tell('started', records.FENCING, reason)

    def _end_with_mark(self, reason: str) -> None:
        self._claim.release(
            fence_status=records.DONE, fence_reason=reason,
            fence_at=clock.now(), cause=None, reason=None, look_at=None,
            spare_until=None)
        self._tell('done', records.FENCED, reason)

    def _end_without(self, cause: str | None, reason: str) -> None:
        case, values = self._claim.case, {}
        if case.is_fencing:
            values = {'fence_status': records.FAILED, 'fence_reason': reason,
                      'fence_at': clock.now()}
        if self._user_id or cause is None:
            # If it is silent as well, the watch takes it from there.
            self._claim.release(**values, look_at=None)
        else:
            if cause == records.HOST_ANSWERS:
                # So that one that comes and goes must stay away for a while.
                values['spare_until'] = max(
                    clock.now() + survey.limits().suspect_after,
                    case.spare_until or clock.now())
            self._claim.release(
                **values, cause=cause, reason=reason, look_at=clock.after(
                    TRY_AGAIN if self._failures or self._has_switched
                    else LOOK_AGAIN))
        if case.is_fencing or cause == records.FENCE_FAILED != case.cause:
            self._tell('failed', cause, reason)
        elif cause != case.cause and cause in (
                records.HOST_ANSWERS, records.NO_WITNESS, records.NO_DEVICE):
            self._tell('blocked', cause, reason)

    def _tell(self, event: str, cause: str | None, reason: str) -> None:
        notifications.about_host(
            self._context, event, self._host, cause, reason, self._user_id)
