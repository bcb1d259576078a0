# SPDX-License-Identifier: Apache-2.0
"""Reads and switches a device's power through its ClusterLabs fence agent."""

import dataclasses
import difflib
import functools
import os
import re
import shutil
import subprocess

from lxml import etree
from oslo_utils import strutils

from nova_lifecycle.fencing import credentials
from nova_lifecycle.fencing import devices
from nova_lifecycle.fencing import programs

_LOGS_SECRETS = 'could write secrets to a log'
#: Options that no device may have, with what each would do.
_BARRED = {
    **dict.fromkeys(('action', 'help', 'version'), 'would replace the action'),
    **dict.fromkeys(('verbose', 'verbose_level', 'debug_file'), _LOGS_SECRETS),
    'use_sudo': _LOGS_SECRETS,
    'missing_as_off': 'would take a mistyped plug for one that is off',
}
#: They put the password on a command line, and have no other way.
_LEAKY = ('fence_amt', 'fence_vmware')
_SCRIPTS = {'password_script': 'password',
            'snmp_priv_passwd_script': 'snmp_priv_passwd'}
_MAX_MESSAGE = 240


@dataclasses.dataclass(frozen=True)
class _Parameter:
    #: Today's name for it, which a deprecated one has too.
    name: str
    kind: str
    default: str | None
    choices: list[str]


@dataclasses.dataclass(frozen=True)
class _Metadata:
    parameters: dict[str, _Parameter]
    actions: set[str]


@functools.lru_cache(maxsize=64)
def _metadata(program: str, changed_at: float) -> _Metadata:
    try:
        root = etree.fromstring(
            programs.run([program], 'action=metadata\n').stdout.encode())
    except etree.XMLSyntaxError:
        raise programs.Failed('does not describe itself') from None
    nodes = root.findall('parameters/parameter')
    renamed = {node.get('obsoletes'): node.get('name') for node in nodes}
    return _Metadata({
        node.get('name').replace('-', '_'): _Parameter(
            renamed.get(node.get('name'), node.get('name')).replace('-', '_'),
            node.xpath('string(content/@type)'),
            node.xpath('string(content/@default)') or None,
            list(map(str, node.xpath('content/option/@value'))))
        for node in nodes
    }, set(map(str, root.xpath('actions/action/@name'))))


class Agent:
    """A device whose options are all ones that its agent takes.

    An agent ignores any other, and logs it with its value. With a mistyped
    ``systems_uri`` it would pick a machine by itself.

    :raises devices.Mistake: if they are not, or the agent is unfit.
    """

    def __init__(self, device: devices.Device) -> None:
        self._device, self.line = device, device.line
        self._program, metadata = self._find()
        self._options: dict[str, str] = {}
        for name, value in device.options.items():
            self._add(name, value, metadata)
        for tool in metadata.parameters.keys() & credentials.TOOLS:
            path = self._options.get(tool, metadata.parameters[tool].default)
            if not (found := shutil.which(path or tool)):
                raise devices.Mistake(
                    device.lines.get(tool, device.line),
                    f'the agent needs {tool.removesuffix("_path")}. Install '
                    f'it, or give its path as {tool}.')
            self._options[tool] = os.path.abspath(found)

    def __str__(self) -> str:
        return str(self._device)

    def _find(self) -> tuple[str, _Metadata]:
        agent, line = self._device.agent, self._device.lines['agent']
        name = os.path.basename(agent)
        if not re.fullmatch(r'fence_\w+', name):
            raise devices.Mistake(
                line, 'expected the name of a fence agent, such as '
                'fence_redfish.')
        program = shutil.which(agent, path=programs.search_path())
        if program is None:
            raise devices.Mistake(line, f'{name} is not installed.')
        if name in _LEAKY:
            raise devices.Mistake(
                line, f'{name} puts its password on a command line. Use '
                f'another agent.')
        try:
            metadata = _metadata(program, os.path.getmtime(program))
        except programs.Failed as error:
            raise devices.Mistake(line, f'{name} {error}.') from None
        # Agents that only close a port or a disk are those with no reboot.
        if not {'off', 'status', 'reboot'} <= metadata.actions:
            raise devices.Mistake(
                line, f'{name} cannot switch power off and confirm it. Use '
                f'the agent of a BMC or a PDU.')
        return program, metadata

    def _add(self, given: str, value: str, metadata: _Metadata) -> None:
        line = self._device.lines[given]
        if (parameter := metadata.parameters.get(given)) is None:
            close = difflib.get_close_matches(given, metadata.parameters, 1)
            raise devices.Mistake(
                line, f'{os.path.basename(self._program)} has no such option' +
                (f' (is it {close[0]}?).' if close else '.'))
        name = parameter.name
        try:
            value = _checked(parameter, value)
        except ValueError as error:
            raise devices.Mistake(line, f'{name} {error}.') from None
        # Some agents take any mention of a flag for a yes.
        if parameter.kind == 'boolean' and value == '0' and (
                not strutils.bool_from_string(parameter.default)):
            return
        if name in _BARRED:
            raise devices.Mistake(line, f'{name} {_BARRED[name]}. Remove it.')
        if name in self._options:
            raise devices.Mistake(line, f'{name} is given under two names.')
        self._options[name] = value

    def is_off(self) -> bool:
        """:raises programs.Failed: unless the device says on, or off."""
        result = self._run('status')
        # A program that cannot even start may exit with 2 as well.
        if result.returncode == 2 and re.search(
                r'(?im)^status: off\b', result.stdout):
            return True
        if result.returncode:
            raise self._failure(result)
        return False

    def switch_off(self) -> None:
        result = self._run('off')
        if result.returncode:
            raise self._failure(result)

    def _run(self, action: str) -> subprocess.CompletedProcess[str]:
        try:
            options = self._with_scripts_run()
            with credentials.withheld(options) as (given, environment):
                result = programs.run([self._program], ''.join(
                    f'{name}={_quoted(value)}\n' for name, value in (
                        *given.items(), ('action', action))), environment)
        except (programs.Failed, OSError) as error:
            raise programs.Failed(f'{self} {error}.') from None
        for secret in sorted((value for name, value in options.items()
                              if devices.is_secret(name)), key=len)[::-1]:
            result.stderr = result.stderr.replace(secret, '***')
        return result

    def _with_scripts_run(self) -> dict[str, str]:
        """The agent would put what a script prints on a command line."""
        options = dict(self._options)
        for script in options.keys() & _SCRIPTS:
            result = programs.run(['/bin/sh'], options.pop(script))
            secret = result.stdout.rstrip()
            if result.returncode or not secret or not secret.isprintable():
                raise programs.Failed(f'got no password from its {script}')
            options[_SCRIPTS[script]] = secret
        return options

    def _failure(
        self, result: subprocess.CompletedProcess[str],
    ) -> programs.Failed:
        lines = [re.sub(r'^.*?ERROR: ', '', line).strip()
                 for line in result.stderr.splitlines()
                 if line.strip() and 'for usage' not in line]
        said = lines[-1] if lines else f'exit status {result.returncode}'
        if len(said) > _MAX_MESSAGE:
            half = _MAX_MESSAGE // 2
            said = f'{said[:half]} ... {said[-half:]}'
        return programs.Failed(f'{self} failed: {said.rstrip(".")}.')


def _checked(parameter: _Parameter, value: str) -> str:
    """:raises ValueError: with what the value must be, and not the value."""
    if parameter.kind == 'boolean':
        if value.lower() not in strutils.TRUE_STRINGS + strutils.FALSE_STRINGS:
            raise ValueError('must be true or false')
        return str(int(strutils.bool_from_string(value)))
    if parameter.kind in ('integer', 'second') and not (
            re.fullmatch('[0-9]+', value)):
        raise ValueError('must be a whole number')
    if parameter.choices and value.lower() not in map(
            str.lower, parameter.choices):
        raise ValueError(f'must be one of {", ".join(parameter.choices)}')
    if parameter.name == 'hexadecimal_kg':
        try:
            credentials.kg_key(value)
        except ValueError:
            raise ValueError(
                'must be hexadecimal, with no zero byte inside it') from None
    return value


def _quoted(value: str) -> str:
    """An agent strips the blanks from a line, and then one pair of quotes."""
    return value if value == value.strip(' "') else f'"{value}"'


def levels(entry: devices.Entry) -> list[list[Agent]]:
    return [list(map(Agent, level)) for level in entry.levels]
