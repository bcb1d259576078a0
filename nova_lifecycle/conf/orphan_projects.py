# SPDX-License-Identifier: Apache-2.0
"""Options of deleted projects."""

from oslo_config import cfg

OPTS: list[cfg.Opt] = []
