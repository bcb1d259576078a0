# SPDX-License-Identifier: Apache-2.0
"""Options of fencing."""

from oslo_config import cfg

OPTS: list[cfg.Opt] = []
