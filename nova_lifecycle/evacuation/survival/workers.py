# SPDX-License-Identifier: Apache-2.0
"""What the survival check runs inside Nova's services."""

import threading
import typing as ty

from nova_lifecycle.adapters.nova import rpc
from nova_lifecycle.adapters.nova import stores
from nova_lifecycle.adapters import types
from nova_lifecycle.evacuation.survival import check
from nova_lifecycle.evacuation.survival import metrics
from nova_lifecycle.evacuation.survival import views
from nova_lifecycle.runtime import workers as runtime


class SchedulerEndpoint:
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._service = service
        # Each holds the whole cloud in memory, and real work comes first.
        self._one_check = threading.Lock()

    def play_losses(
        self, context: types.Context, host: str | None,
    ) -> list[views.Host]:
        with self._one_check:
            return check.Check(context, self._service, host).hosts(host)

    def play_drain(self, context: types.Context, host: str) -> str | None:
        with self._one_check:
            return check.Check(
                context, self._service, host).warning_for_drain(host)


class ComputeEndpoint:
    target = rpc.ENDPOINT_TARGET

    def __init__(self, service: types.Service) -> None:
        self._manager = service.manager

    def survey_disks(
        self, context: types.Context, question: stores.Question,
    ) -> dict[str, ty.Any]:
        return stores.survey(self._manager, question)


class Survival(runtime.Worker):
    """Keeps the reading from which the metrics come."""

    interval_option = 'survival_interval'
    exclusive = 'survival'

    @classmethod
    def period(cls) -> int:
        # So that a new cloud, or a restart, does not wait a whole interval.
        return min(super().period(), 30)

    def run(self, context: types.Context) -> None:
        metrics.refresh(context)
