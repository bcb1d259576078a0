# SPDX-License-Identifier: Apache-2.0
"""Reads the file of fence devices.

A message gives a line's number, and never its text: any of that may be a
password, or a part of one that YAML took for something else.
"""

from collections import abc
import dataclasses
import functools
import ipaddress
import re

from oslo_utils import netutils
import yaml

from nova_lifecycle import conf

MAX_BYTES = 8 * 2**20
MAX_DEVICES = 8
MAX_ADDRESSES = 8

_SECRET = re.compile('pass|secret|token|community|key|_kg')
#: Options that say how a device is reached, and not which one it is.
_MANNER = re.compile('user|login|ssl|timeout|wait|lanplus|cipher|privlvl')
_YAML_TAG = 'tag:yaml.org,2002:'


class Unusable(Exception):
    """A host has no device that can be used. The text says why."""


class Mistake(Unusable):

    def __init__(self, line: int, text: str) -> None:
        super().__init__(
            f'{conf.CONF.lifecycle.fence_devices_file}, line {line}: {text}')
        self.line = line


@dataclasses.dataclass(frozen=True)
class Device:
    agent: str
    line: int
    options: abc.Mapping[str, str] = dataclasses.field(repr=False)
    #: The line of each option.
    lines: abc.Mapping[str, int] = dataclasses.field(repr=False)

    def __str__(self) -> str:
        return f'{self.agent.rpartition("/")[2]} (line {self.line})'


@dataclasses.dataclass(frozen=True)
class Entry:
    line: int
    #: Tried in order. One has worked when all of its devices are off.
    levels: list[list[Device]]
    #: Each an IP address, and a port or None.
    addresses: list[tuple[str, int | None]]

    @property
    def devices(self) -> list[Device]:
        return [device for level in self.levels for device in level]


@dataclasses.dataclass(frozen=True)
class File:
    hosts: dict[str, Entry]
    #: By host. A mistake in one host's entry leaves the others usable.
    mistakes: dict[str, Mistake]

    def entry(self, host: str) -> Entry:
        if host in self.mistakes:
            raise Unusable(str(self.mistakes[host]))
        if host not in self.hosts:
            raise Unusable(
                f'{conf.CONF.lifecycle.fence_devices_file} lists no device '
                f'for {host}.')
        return self.hosts[host]


def is_secret(option: str) -> bool:
    return bool(_SECRET.search(option))


def load() -> File:
    path = conf.CONF.lifecycle.fence_devices_file
    if not path:
        raise Unusable(
            '[lifecycle] fence_devices_file is not set on the conductor.')
    try:
        with open(path, 'rb') as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Unusable(f'Cannot read {path}: {error.strerror}.') from error
    if len(content) > MAX_BYTES:
        raise Unusable(f'{path} is larger than {MAX_BYTES // 2**20} MB.')
    return _parse(path, content)


@functools.lru_cache(maxsize=1)
def _parse(path: str, content: bytes) -> File:
    try:
        return _file(yaml.compose(content, yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        first, last = (mark.line + 1 if mark else 0
                       for mark in (error.context_mark, error.problem_mark))
        begun = f', in what begins on line {first}' * (0 < first < last)
        raise Mistake(
            last or first,
            f'this is not valid YAML{begun}. Check the indentation, use no '
            f'tabs or non-breaking spaces, and put passwords in quotes.',
        ) from None
    except yaml.YAMLError:
        raise Unusable(f'{path} is not text. Save it as UTF-8.') from None
    except RecursionError:
        raise Unusable(f'{path} nests or merges without end.') from None


def _file(root: yaml.Node | None) -> File:
    found = File({}, {})
    for name, (line, node) in _pairs(
            root, 'host names, each with its devices').items() if root else ():
        try:
            found.hosts[name] = _entry(line, node)
        except Mistake as mistake:
            found.mistakes[name] = mistake
    _refuse_shared_devices(found)
    return found


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _text(node: yaml.Node) -> str:
    """Return a value as it was typed: 0123 is a password, and no number."""
    if not (isinstance(node, yaml.ScalarNode) and node.value and
            node.tag.startswith(_YAML_TAG) and node.value.isprintable()):
        raise Mistake(
            _line(node), 'expected a value, on one line. If it has signs such '
            'as ! & # [ or {, put it in quotes.')
    return str(node.value)


def _pairs(node: yaml.Node, what: str) -> dict[str, tuple[int, yaml.Node]]:
    if not isinstance(node, yaml.MappingNode):
        raise Mistake(_line(node), f'expected {what}, as "name: value".')
    own: dict[str, tuple[int, yaml.Node]] = {}
    merged: dict[str, tuple[int, yaml.Node]] = {}
    for key, value in node.value:
        name = _text(key).strip()
        if key.tag == f'{_YAML_TAG}merge':
            for other in (value.value if isinstance(value, yaml.SequenceNode)
                          else [value]):
                merged = _pairs(other, what) | merged
        elif name in own:
            raise Mistake(_line(key), f'this repeats line {own[name][0]}.')
        else:
            own[name] = _line(key), value
    return merged | own


def _items(node: yaml.Node, what: str, most: int) -> list[yaml.Node]:
    if not (isinstance(node, yaml.SequenceNode) and
            0 < len(node.value) <= most):
        raise Mistake(
            _line(node),
            f'expected a list of 1 to {most} {what}, each after a "- ".')
    return list(node.value)


def _entry(line: int, node: yaml.Node) -> Entry:
    addresses = []
    if isinstance(node, yaml.MappingNode) and 'devices' in (
            pairs := _pairs(node, 'devices')):
        node = pairs.pop('devices')[1]
        if 'addresses' in pairs:
            addresses = list(map(_address, _items(
                pairs.pop('addresses')[1], 'addresses', MAX_ADDRESSES)))
        for other, _value in pairs.values():
            raise Mistake(other, 'a host has only "devices" and "addresses".')
    return Entry(
        line, list(map(_level, _items(node, 'devices', MAX_DEVICES))),
        addresses)


def _address(node: yaml.Node) -> tuple[str, int | None]:
    text = _text(node).strip()
    try:
        ip, port = netutils.parse_host_port(text)
        if port is None or 0 < port < 2**16:
            return str(ipaddress.ip_address(str(ip))), port
    except ValueError:
        pass
    raise Mistake(_line(node), 'expected an IP address, or IP:PORT.')


def _level(node: yaml.Node) -> list[Device]:
    pairs = _pairs(node, 'a device')
    if list(pairs) == ['all_of']:
        return list(map(
            _device, _items(pairs['all_of'][1], 'devices', MAX_DEVICES)))
    return [_device(node)]


def _device(node: yaml.Node) -> Device:
    options: dict[str, str] = {}
    lines: dict[str, int] = {}
    for key, (line, value) in _pairs(node, 'a device').items():
        name = key.replace('-', '_')
        if name in lines:
            raise Mistake(line, f'this repeats line {lines[name]}.')
        text = _text(value)
        options[name] = text if is_secret(name) else text.strip()
        lines[name] = line
    if 'agent' not in options:
        raise Mistake(
            _line(node), 'a device needs an agent, such as "agent: '
            'fence_redfish".')
    return Device(options.pop('agent'), _line(node), options, lines)


def _refuse_shared_devices(found: File) -> None:
    """An entry that was copied and not edited would fence the wrong host."""
    owners: dict[object, tuple[str, Device]] = {}
    for host, entry in list(found.hosts.items()):
        for device in entry.devices:
            identity = device.agent, frozenset(
                pair for pair in device.options.items()
                if not is_secret(pair[0]) and not _MANNER.search(pair[0]))
            other, first = owners.setdefault(identity, (host, device))
            if other == host:
                continue
            for name, line in ((other, first.line), (host, device.line)):
                found.hosts.pop(name, None)
                found.mistakes[name] = Mistake(
                    line, f'{other} and {host} have the same device, so one '
                    f'could be powered off for the other.')
