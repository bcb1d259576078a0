# SPDX-License-Identifier: Apache-2.0
"""A hook whose seam is missing or misnamed would be ignored in silence."""

from unittest import mock

from nova.compute import manager
import testtools

from nova_lifecycle.evacuation import hooks


class HooksTest(testtools.TestCase):

    def test_nova_offers_each_method_under_the_name_of_its_hook(self):
        for name in hooks.METHOD_HOOKS:
            plugin = mock.Mock()
            with mock.patch('nova.plugins.get_all', return_value=[plugin]):
                getattr(manager.ComputeManager, name)(mock.sentinel.manager)
            plugin.wrap_method.assert_called_once_with(name, mock.ANY)
