# SPDX-License-Identifier: Apache-2.0
"""The Django application."""

import importlib

from django import apps

from nova_lifecycle import policies


class Config(apps.AppConfig):
    name = 'nova_lifecycle_dashboard'

    def ready(self) -> None:
        """Teach Horizon our rules: it allows everybody one that it lacks.

        They join Nova's, so that one policy file overrides both, as in Nova.
        Horizon has no public way to add to a service's defaults.
        """
        # It needs the user model, so it can't be imported any sooner.
        engine = importlib.import_module('openstack_auth.policy')
        if enforcer := engine._get_enforcer().get('compute'):
            enforcer.register_defaults([
                rule for rule in policies.list_rules()
                if rule.name not in enforcer.registered_rules])
