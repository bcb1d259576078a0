# SPDX-License-Identifier: Apache-2.0
"""What features measure, and where readings are kept."""

from collections import abc
import dataclasses
import datetime
import typing as ty

import sqlalchemy as sa

from nova_lifecycle.adapters import types
from nova_lifecycle import clock
from nova_lifecycle.db import base

#: A gauge's name, its value and its labels.
Sample: ty.TypeAlias = tuple[str, float, dict[str, str]]
Reader: ty.TypeAlias = abc.Callable[[types.Context], abc.Iterable[Sample]]

READINGS = sa.Table(
    'lifecycle_readings', base.METADATA,
    sa.Column('name', sa.String(64), primary_key=True),
    *base.required(sa.DateTime, 'taken_at'),
    sa.Column('value', sa.JSON))


@dataclasses.dataclass(frozen=True)
class Gauges:
    #: By each name, less the prefix, what it counts.
    help: abc.Mapping[str, str]
    #: Gets a context for each cell in turn.
    in_cell: Reader = lambda context: ()
    in_cloud: Reader = lambda context: ()


class Reading(ty.NamedTuple):
    name: str
    taken_at: datetime.datetime
    value: ty.Any


@base.inserter
def save(context: ty.Any, name: str, value: object = None) -> None:
    values = {'taken_at': clock.now(), 'value': value}
    if not base.write(
            context, sa.update(READINGS).filter_by(name=name).values(values)):
        base.write(context, sa.insert(READINGS).values(name=name, **values))


def load(context: types.Context, *names: str) -> list[Reading]:
    return base.read(context, Reading, sa.select(READINGS).where(
        READINGS.c.name.in_(names)))
