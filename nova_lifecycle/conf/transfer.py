# SPDX-License-Identifier: Apache-2.0
"""Options of transfers."""

from oslo_config import cfg

OPTS: list[cfg.Opt] = []
