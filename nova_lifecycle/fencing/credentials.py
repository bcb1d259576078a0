# SPDX-License-Identifier: Apache-2.0
"""Keeps a device's secrets off the command lines of an agent's children.

The IPMI agents give the password to ipmitool as an argument, and the SNMP
agents do the like. Any user of the machine can read those. So they get a
placeholder, and a stand-in for their tool that drops it. The tool then finds
the secret in its environment, or in a file that has no name, so that a crash
leaves nothing behind.
"""

from collections import abc
import contextlib
import os
import pathlib
import tempfile

STAND_IN = pathlib.Path(__file__).with_name('without-secrets')
_PLACEHOLDER = 'withheld-by-nova-lifecycle'

_IPMI_TOOLS = ('ipmitool_path',)
_SNMP_TOOLS = ('snmpget_path', 'snmpset_path', 'snmpwalk_path')
TOOLS = (*_IPMI_TOOLS, *_SNMP_TOOLS)
#: By an agent's option, its name in snmp.conf.
_SNMP_SECRETS = {
    'community': 'defCommunity',
    'password': 'defAuthPassphrase',
    'snmp_priv_passwd': 'defPrivPassphrase',
}


def kg_key(hexadecimal: str) -> str:
    """:raises ValueError: if the environment cannot carry it."""
    key = bytes.fromhex(hexadecimal.removeprefix('0x')).rstrip(b'\0')
    if b'\0' in key:
        raise ValueError()
    return os.fsdecode(key)


@contextlib.contextmanager
def withheld(
    options: abc.Mapping[str, str],
) -> abc.Iterator[tuple[dict[str, str], dict[str, str]]]:
    """Yield the options to give an agent, and what to add to its environment.

    :param options: with the path of each of the agent's :data:`TOOLS`.
    """
    given, environment = dict(options), {}

    def take(name: str) -> str:
        given[name] = _PLACEHOLDER
        return options[name]

    with tempfile.TemporaryDirectory(prefix='nova-lifecycle-') as folder:
        for tool in options.keys() & TOOLS:
            given[tool] = os.path.join(folder, tool)
            os.symlink(STAND_IN, given[tool])
            os.symlink(options[tool], f'{given[tool]}.real')
        if options.keys() & _IPMI_TOOLS:
            if 'password' in options:
                environment['IPMI_PASSWORD'] = take('password')
            if 'hexadecimal_kg' in options:
                environment['IPMI_KGKEY'] = kg_key(take('hexadecimal_kg'))
        elif options.keys() & _SNMP_TOOLS:
            environment['WITHHELD_SNMP_CONF'] = ''.join(
                f'{keyword} {take(name)}\n'
                for name, keyword in _SNMP_SECRETS.items() if name in options)
            os.symlink('/proc/self/fd/9', os.path.join(folder, 'snmp.conf'))
            environment['SNMPCONFPATH'] = folder
        yield given, environment
