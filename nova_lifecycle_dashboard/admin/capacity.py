# SPDX-License-Identifier: Apache-2.0
"""Capacity as stacked bars: live, stopped, trashed and free."""

from collections import abc
import dataclasses

from django.template import loader
from django.utils import formats
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy
from horizon.templatetags import sizeformat

from nova_lifecycle.osc import client as rest

RESOURCES = {'vcpus': _('VCPUs'), 'memory_mb': _('RAM'), 'disk_gb': _('Disk')}
#: With the classes that colour them, in the order of a bar.
PARTS = (
    ('live', pgettext_lazy('Capacity', 'Live'), ''),
    ('stopped', pgettext_lazy('Capacity', 'Stopped'), 'progress-bar-info'),
    ('trashed', pgettext_lazy('Capacity', 'Trashed'),
     'progress-bar-warning progress-bar-striped'),
    ('other', pgettext_lazy('Capacity', 'Other'), 'lifecycle-other'),
    ('free', pgettext_lazy('Capacity', 'Free'), 'lifecycle-free'),
)


@dataclasses.dataclass(frozen=True)
class Part:
    name: str
    classes: str
    amount: str
    #: A percentage, as text, which no locale gives a comma.
    width: str


@dataclasses.dataclass(frozen=True)
class Bar:
    name: str
    parts: list[Part]
    total: str
    is_overfull: bool

    @property
    def free(self) -> str:
        return self.parts[-1].amount


def _amount(resource: str, number: int) -> str:
    if resource == 'vcpus' or not number:
        return str(formats.number_format(number, force_grouping=True))
    size = (sizeformat.mb_float_format if resource == 'memory_mb'
            else sizeformat.diskgbformat)(abs(number))
    return f'{"-" * (number < 0)}{size}'


def bar(resource: str, figures: abc.Mapping[str, int]) -> Bar:
    whole = sum(max(figures[key], 0) for key, *_rest in PARTS) or 1
    return Bar(
        RESOURCES[resource],
        [Part(name, classes, _amount(resource, figures[key]),
              f'{100 * max(figures[key], 0) / whole:.2f}')
         for key, name, classes in PARTS],
        _amount(resource, figures['total']), figures['free'] < 0)


def chart(capacities: abc.Collection[rest.Json]) -> list[Bar]:
    """A bar for each resource, of these hosts together."""
    return [
        bar(resource, {
            key: sum(each[resource][key] for each in capacities)
            for key in ('total', *(part[0] for part in PARTS))})
        for resource in RESOURCES if capacities]


def cell(resource: str, capacity: rest.Json | None) -> str | None:
    if not capacity:
        return None
    return str(loader.render_to_string(
        'lifecycle/admin/_bar_cell.html',
        {'bar': bar(resource, capacity[resource])}))
