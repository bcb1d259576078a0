# SPDX-License-Identifier: Apache-2.0
"""What the orphans feature runs inside Nova's services."""

from collections import abc
import typing as ty

from nova_lifecycle.workers import base

WORKERS: list[type[base.Worker]] = []
ENDPOINTS: list[type[base.Endpoint]] = []
METHOD_HOOKS: dict[str, abc.Callable[..., ty.Any]] = {}
SYSTEM_METADATA_KEYS: list[str] = []
