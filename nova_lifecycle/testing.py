# SPDX-License-Identifier: Apache-2.0
"""Turn the plugin on inside Nova's own functional test classes."""

import os
import sys

import fixtures
from nova import plugins
from nova import policy as nova_policy
from oslo_policy import policy

from nova_lifecycle.adapters.nova import servers
from nova_lifecycle import conf
from nova_lifecycle.db import migration
from nova_lifecycle import plugin


class InstalledNovaFixture(fixtures.Fixture):
    """Find api-paste.ini, which Nova's fixtures look for in a checkout."""

    def _setUp(self) -> None:
        if not os.path.exists(conf.CONF.wsgi.api_paste_config):
            conf.CONF.set_override(
                'api_paste_config',
                os.path.join(sys.prefix, 'etc', 'nova', 'api-paste.ini'),
                group='wsgi')
            self.addCleanup(
                conf.CONF.clear_override, 'api_paste_config', group='wsgi')


class LifecycleFixture(fixtures.Fixture):
    """Enable the plugin and create its tables.

    Use it before ``OSAPIFixture`` and before any service starts. The trash
    also needs ``reclaim_instance_interval`` above 0. No worker runs by itself:
    call :meth:`run_workers`, and move ``oslo_utils.timeutils.utcnow``.
    """

    plugin: plugin.LifecyclePlugin

    def _setUp(self) -> None:
        self._forget_singletons()
        self.addCleanup(self._forget_singletons)
        self.useFixture(InstalledNovaFixture())
        conf.CONF.set_override('enabled_plugins', ['lifecycle'])
        self.addCleanup(conf.CONF.clear_override, 'enabled_plugins')
        self.addCleanup(
            conf.CONF.clear_override, 'non_inheritable_image_properties')
        # It would ask every host a question in the midst of any test.
        conf.CONF.set_override('survival_interval', 0, 'lifecycle')
        self.addCleanup(
            conf.CONF.clear_override, 'survival_interval', 'lifecycle')
        # The volumes of Nova's CinderFixture belong to no project.
        self.useFixture(fixtures.MonkeyPatch(
            'nova_lifecycle.adapters.cinder.owner_of', lambda *args: None))
        self.plugin = plugins.load('lifecycle')
        self._register_rules()
        migration.upgrade()

    @staticmethod
    def _forget_singletons() -> None:
        plugins.load.cache_clear()
        servers.compute_api.cache_clear()

    def _register_rules(self) -> None:
        # Nova's test classes have set up policy before any fixture of ours.
        nova_policy.init()
        enforcer = nova_policy._ENFORCER
        rules = [rule for rule in self.plugin.list_rules()
                 if rule.name not in enforcer.registered_rules]
        enforcer.register_defaults(rules)
        enforcer.rules.update(policy.Rules(
            {rule.name: rule.check for rule in rules
             if rule.name not in enforcer.rules}))

    def run_workers(self, raise_on_error: bool = False) -> None:
        """Run each worker of each running service once, due or not.

        :param raise_on_error: raise what a worker would only log.
        """
        for worker in self.plugin.running_workers():
            worker.run_once(raise_on_error)
