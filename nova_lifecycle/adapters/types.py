# SPDX-License-Identifier: Apache-2.0
"""Names for the Nova objects that features pass along."""

import typing as ty

from nova import context
from nova import objects
from nova.objects import cell_mapping
from nova.objects import instance

# Fills nova.objects, which adapters name in annotations at import.
objects.register_all()

Cell: ty.TypeAlias = cell_mapping.CellMapping
Context: ty.TypeAlias = context.RequestContext
Instance: ty.TypeAlias = instance.Instance
# Not imported: the API has no need to load the compute manager.
ComputeManager: ty.TypeAlias = ty.Any
Service: ty.TypeAlias = ty.Any
