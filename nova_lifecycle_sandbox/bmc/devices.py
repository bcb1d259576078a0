# SPDX-License-Identifier: Apache-2.0
"""What the BMCs need of the machine, and how the conductors reach them."""

import importlib.util
import shutil

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout

PROTOCOLS = ('redfish', 'ipmi')
USER = 'admin'
_PROGRAMS = ('fence_redfish', 'fence_ipmilan', 'ipmitool')
_MODULES = ('pyghmi', 'sushy_tools')


def check_machine(path: str) -> None:
    if missing := [name for name in _PROGRAMS
                   if not shutil.which(name, path=path)]:
        raise errors.SandboxError(
            f'--fencing needs {", ".join(missing)}. On Debian or Ubuntu, '
            f'run: apt-get install fence-agents ipmitool')
    if missing := [name for name in _MODULES
                   if not importlib.util.find_spec(name)]:
        raise errors.SandboxError(
            f'--fencing needs the Python modules {", ".join(missing)}. Run: '
            f'pip install "nova-lifecycle[sandbox]"')


def services(*hosts: str) -> list[str]:
    return [f'{host}-{protocol}' for host in hosts for protocol in PROTOCOLS]


def of_host(settings: layout.Settings, host: str) -> list[dict[str, object]]:
    """A host's entry in the file of fence devices."""
    login = {'ip': settings.bmc_address(host), 'ipport': settings.host_port,
             'username': USER, 'password': settings.bmc_password}
    both = [
        {'agent': 'fence_redfish', **login, 'ssl_insecure': 1,
         'systems_uri': f'/redfish/v1/Systems/{host}'},
        {'agent': 'fence_ipmilan', **login, 'lanplus': 1, 'cipher': 3}]
    # In turn, so that each protocol is some host's first choice.
    return both[::-1] if settings.hosts.index(host) % 2 else both
