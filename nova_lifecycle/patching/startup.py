# SPDX-License-Identifier: Apache-2.0
"""Keep a Nova that has lost its patches from starting without the plugin.

Stock Nova knows no ``enabled_plugins``, and has no hook at its start. But each
of its services imports its policy before it reads its configuration, and
oslo.policy then loads every ``oslo.policy.rule_checks`` entry point. Ours
registers the option as a required one, which oslo.config evaluates at once.
"""

import importlib
import sys
import typing as ty

from oslo_config import cfg
from oslo_config import types
from oslo_policy import policy

# They act on no server, and an upgrade may run them before it patches.
_HARMLESS = frozenset({
    'nova-lifecycle', 'nova-manage', 'nova-novncproxy', 'nova-policy',
    'nova-serialproxy', 'nova-spicehtml5proxy', 'nova-status'})


class _PluginNames(types.List):

    def __call__(self, value: ty.Any) -> ty.Any:
        names = super().__call__(value)
        if 'lifecycle' in names and cfg.CONF.prog not in _HARMLESS:
            sys.exit(
                'Nova will not start: enabled_plugins names lifecycle, but '
                'this Nova lacks the patches, so a DELETE could be final. '
                'Installing or upgrading Nova drops them. Run '
                '"nova-lifecycle patch apply", or take lifecycle '
                'out of enabled_plugins.')
        return names


class Check(policy.Check):
    """What the entry point names. No rule uses it, and it allows nothing."""

    def __call__(self, *args: ty.Any, **kwargs: ty.Any) -> bool:
        return False


# Keystone and the others load this too, where they share a Python with Nova.
_is_nova = 'nova.policies' in sys.modules
STANDS_IN = _is_nova and (
    'enabled_plugins' not in importlib.import_module('nova.conf').CONF)
if STANDS_IN:
    cfg.CONF.register_opt(cfg.Opt(
        'enabled_plugins', type=_PluginNames(), default=[], required=True))
