# SPDX-License-Identifier: Apache-2.0
"""What all our models share."""

from nova.db.api import api as api_db
from oslo_db.sqlalchemy import models
import sqlalchemy as sa
from sqlalchemy import orm

# Decorators that give a function a transaction in ``context.session``.
reader = api_db.context_manager.reader
writer = api_db.context_manager.writer


class Model(orm.DeclarativeBase, models.ModelBase):
    """Tables are named ``lifecycle_*``, and have no key into Nova's."""


def get_engine() -> sa.Engine:
    return api_db.get_engine()
