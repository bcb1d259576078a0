# SPDX-License-Identifier: Apache-2.0
"""What Tempest asks of a plugin: tests, options and a service client."""

import pathlib
import typing as ty

from oslo_config import cfg
from tempest import config
from tempest.test_discover import plugins

OPTIONS = {
    'service_available': [
        cfg.BoolOpt(
            'nova_lifecycle', default=False,
            help='Whether Nova runs the nova-lifecycle plugin.'),
    ],
    'nova_lifecycle': [
        cfg.StrOpt(
            'evacuation_host',
            help='A compute host that the tests may kill and evacuate. Every '
                 'server on it is moved. It must share instance storage with '
                 'another host.'),
        cfg.StrOpt(
            'fence_command',
            help='A command that cuts the power of evacuation_host.'),
        cfg.StrOpt(
            'unfence_command',
            help='A command that brings evacuation_host back.'),
    ],
}


class LifecycleTempestPlugin(plugins.TempestPlugin):

    def load_tests(self) -> tuple[str, str]:
        package = pathlib.Path(__file__).resolve().parent
        return str(package / 'tests'), str(package.parent)

    def register_opts(self, conf: cfg.ConfigOpts) -> None:
        for group, options in OPTIONS.items():
            conf.register_opts(options, group=group)

    def get_opt_lists(self) -> list[tuple[str, ty.Any]]:
        return list(OPTIONS.items())

    def get_service_clients(self) -> list[dict[str, ty.Any]]:
        return [{
            'name': 'lifecycle_v1',
            'service_version': 'lifecycle.v1',
            'module_path': 'nova_lifecycle_tempest.client',
            'client_names': ['LifecycleClient'],
            **config.service_client_config('compute'),
        }]
