# SPDX-License-Identifier: Apache-2.0
"""What openstackclient asks of a plugin module.

Every ``openstack`` command imports this module, so it stays light.
"""

import argparse
import os
import typing as ty

from nova_lifecycle.osc import client

API_NAME = 'lifecycle'
API_VERSION_OPTION = 'os_lifecycle_api_version'
DEFAULT_API_VERSION = '1.7'
API_VERSIONS = ('1.0', '1.1', '1.2', '1.3', '1.4', '1.5', '1.6', '1.7')


def make_client(instance: ty.Any) -> client.Client:
    return client.Client(
        instance.sdk_connection.compute, instance._api_version[API_NAME])


def build_option_parser(
    parser: argparse.ArgumentParser,
) -> argparse.ArgumentParser:
    parser.add_argument(
        '--os-lifecycle-api-version',
        metavar='<lifecycle-api-version>',
        default=os.environ.get('OS_LIFECYCLE_API_VERSION'),
        help=f'Highest nova-lifecycle API version to use, '
             f'default={DEFAULT_API_VERSION} (Env: OS_LIFECYCLE_API_VERSION)',
    )
    return parser
