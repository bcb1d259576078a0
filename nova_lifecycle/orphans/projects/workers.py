# SPDX-License-Identifier: Apache-2.0
"""What deleted projects run inside nova-conductor."""

import contextlib

from oslo_log import log as logging

from nova_lifecycle.adapters import keystone
from nova_lifecycle.adapters.nova import contexts
from nova_lifecycle.adapters import types
from nova_lifecycle import exceptions
from nova_lifecycle.orphans.projects import cases
from nova_lifecycle.orphans.projects import hand_over
from nova_lifecycle.orphans.projects import purge
from nova_lifecycle.orphans.projects import records
from nova_lifecycle.orphans.projects import release
from nova_lifecycle.orphans.projects import rules
from nova_lifecycle.orphans.projects import store
from nova_lifecycle.orphans import workers
from nova_lifecycle.runtime import workers as runtime

LOG = logging.getLogger(__name__)

#: The most projects that one pass works on.
BATCH = 50


class Projects(workers.OrphanWorker):

    def run(self, context: types.Context) -> None:
        runtime.for_each(store.due(context, BATCH),
                         lambda project_id: _work_on(context, project_id))


def _work_on(context: types.Context, project_id: str) -> None:
    """Take a step, and put what went wrong where the API shows it."""
    with (contextlib.suppress(cases.Unknown),
          cases.held(context, project_id, wait=False) as case):
        try:
            _advance(case)
        except cases.Busy:
            raise
        except exceptions.LifecycleError as error:
            case.save(note=str(error))
        except Exception as error:
            LOG.exception('A step failed for deleted project %s', project_id)
            case.save(note=(
                f'The last step failed with {type(error).__name__}, and will '
                f"be tried again. See the conductor's log."))


def _advance(case: cases.Case) -> None:
    project = case.project
    if not (project.pending or project.status in records.UNDER_WAY):
        return
    case.save(attempts=min(project.attempts, rules.QUICK_TRIES) + 1)
    if project.pending == records.Pending.RELEASE:
        case.context = contexts.acting_for(case.context, project.released_by)
        release.go_on(case)
        with contextlib.suppress(keystone.KeystoneError):
            if not (case.project.pending or case.is_deleted()):
                release.project_is_back(case)
    elif not case.is_deleted():
        release.project_is_back(case)
    elif project.pending and project.transfer:
        case.context = contexts.acting_for(
            case.context, project.transfer['requested_by'])
        hand_over.go_on(case)
    else:
        case.context = contexts.acting_for(case.context, project.approved_by)
        purge.advance(case)
