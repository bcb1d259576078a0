# SPDX-License-Identifier: Apache-2.0
"""Stand-ins for Cinder, Neutron, Glance, Heat and Octavia, on loopback.

Each pages, caps a page and refuses a delete as its own source does. The trial
of a purge puts the same questions to the real Cinder, Neutron and Glance.
"""

import bisect
import collections
import dataclasses
import http.server
import json
import threading
from urllib import parse

from oslo_utils import uuidutils

CINDER, NEUTRON, GLANCE = 'block-storage', 'network', 'image'
HEAT, OCTAVIA = 'orchestration', 'load-balancer'
SERVICES = (CINDER, NEUTRON, GLANCE, HEAT, OCTAVIA)
#: Whom the credentials of the plugin are scoped to.
OWN_PROJECT = 'service'
INTERFACE = 'network:router_interface'


@dataclasses.dataclass(frozen=True)
class Kind:
    service: str
    path: str
    key: str
    defaults: dict
    owner: str = 'project_id'


KINDS = {
    'backup': Kind(CINDER, 'backups', 'backups', {'status': 'available'},
                   'os-backup-project-attr:project_id'),
    'snapshot': Kind(CINDER, 'snapshots', 'snapshots',
                     {'status': 'available', 'volume_id': None},
                     'os-extended-snapshot-attributes:project_id'),
    'volume': Kind(CINDER, 'volumes', 'volumes',
                   {'status': 'available', 'attachments': [], 'size': 1},
                   'os-vol-tenant-attr:tenant_id'),
    'image': Kind(GLANCE, 'images', 'images', {
        'visibility': 'shared', 'os_hidden': False, 'protected': False,
    }, 'owner'),
    'floating_ip': Kind(NEUTRON, 'floatingips', 'floatingips', {
        'floating_ip_address': '192.0.2.7', 'floating_network_id': 'public',
        'port_id': None, 'router_id': None}),
    'trunk': Kind(NEUTRON, 'trunks', 'trunks',
                  {'port_id': None, 'sub_ports': []}),
    'port': Kind(NEUTRON, 'ports', 'ports', {
        'network_id': None, 'fixed_ips': [], 'security_groups': [],
        'device_id': '', 'device_owner': ''}),
    'router': Kind(NEUTRON, 'routers', 'routers',
                   {'external_gateway_info': None, 'routes': []}),
    'subnet': Kind(NEUTRON, 'subnets', 'subnets', {'network_id': None}),
    'network': Kind(NEUTRON, 'networks', 'networks',
                    {'router:external': False, 'shared': False}),
    'security_group': Kind(NEUTRON, 'security-groups', 'security_groups', {}),
    'rule': Kind(NEUTRON, 'security-group-rules', 'security_group_rules', {}),
    'network_quota': Kind(NEUTRON, 'quotas', 'quotas', {}),
    'stack': Kind(HEAT, 'stacks', 'stacks',
                  {'stack_name': 'stack', 'tags': None}, 'project'),
    'load_balancer': Kind(OCTAVIA, 'loadbalancers', 'loadbalancers', {}),
}
_BY_PATH = {(kind.service, kind.path): name for name, kind in KINDS.items()}
_NOT_FILTERS = ('limit', 'marker', 'fields', 'all_tenants', 'visibility',
                'os_hidden', 'show_hidden')


class Refusal(Exception):
    """Has a status and a message."""


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get('Content-Length', 0)))
        url = parse.urlsplit(self.path)
        try:
            status, body = self.server.neighbours.answer(
                self.command, url.path, parse.parse_qs(url.query),
                json.loads(sent or 'null'), self.headers)
        except Refusal as refusal:
            status, body = refusal.args[0], {
                'error': {'message': refusal.args[1]}}
        data = b'' if body is None else json.dumps(body).encode()
        self.send_response(status)
        self.send_header('Content-Type', 'application/json')
        self.send_header('Content-Length', str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_PUT = do_DELETE = do_GET

    def log_message(self, *args):
        pass


class Neighbours:

    def __init__(self):
        #: By kind, then by id.
        self.items = collections.defaultdict(dict)
        #: By an image's id its members, and by a stack's its parts.
        self.related = collections.defaultdict(list)
        self.volume_quotas = {}
        #: osapi_max_limit, pagination_max_limit and api_limit_max.
        self.cap = 1000
        self.extensions = {'router', 'trunk', 'security-group'}
        self.down = set()
        #: Gets a method and a path before each call. It may raise a Refusal.
        self.interfere = lambda method, path: None
        self.calls = []
        #: The kind and id of each thing that a call has deleted, in order.
        self.deleted = []
        self._sorted = {}
        self._lock = threading.RLock()
        self._server = http.server.ThreadingHTTPServer(
            ('127.0.0.1', 0), _Handler)
        self._server.neighbours = self
        self.url = f'http://127.0.0.1:{self._server.server_port}'

    def start(self):
        threading.Thread(
            target=self._server.serve_forever, args=(0.02,), daemon=True,
        ).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def join(self, keystone):
        """Enter the catalog of the stand-in for Keystone."""
        def with_us(plain=keystone._token):
            reply = plain()
            reply['token']['catalog'] += [
                {'type': name, 'name': name, 'endpoints': [
                    {'interface': 'public', 'url': f'{self.url}/{name}'}]}
                for name in self.in_catalog]
            return reply

        self.in_catalog = list(SERVICES)
        keystone._token = with_us

    def add(self, kind, project_id, **fields):
        item = {'id': project_id if kind == 'network_quota' else
                uuidutils.generate_uuid(), 'name': kind,
                **KINDS[kind].defaults, KINDS[kind].owner: project_id,
                **fields}
        self.items[kind][item['id']] = item
        self._sorted.pop(kind, None)
        return item['id']

    def ids(self):
        return {each for of_kind in self.items.values() for each in of_kind}

    def settle(self):
        """Cinder ends the deletes that it has accepted."""
        for kind in ('backup', 'snapshot', 'volume'):
            for item in list(self.items[kind].values()):
                if item['status'] == 'deleting':
                    del self.items[kind][item['id']]

    def answer(self, method, path, query, body, headers):
        with self._lock:
            self.calls.append((method, path))
            self.interfere(method, path)
            service, *parts = [
                part for part in path.split('/')[1:]
                if part not in ('v2', 'v2.0', 'lbaas')]
            if service in self.down:
                raise Refusal(503, 'Service Unavailable')
            if parts[:1] == ['os-quota-sets']:
                return self._volume_quota(method, *parts[1:])
            if parts == ['extensions']:
                return 200, {'extensions': [
                    {'alias': each} for each in self.extensions]}
            kind = _BY_PATH.get((service, *parts[:1]))
            if not kind or {'floating_ip': 'router', 'router': 'router',
                            'trunk': 'trunk'}.get(kind) not in (
                                None, *self.extensions):
                raise Refusal(404, 'The resource could not be found.')
            if parts[1:] in ([], ['detail']):
                return 200, self._list(kind, query, headers)
            if kind == 'stack':
                return 200, {'resources': [
                    {'physical_resource_id': each}
                    for each in self.related[parts[2]]]}
            if parts[1] not in self.items[kind]:
                raise Refusal(404, f'{kind} {parts[1]} could not be found.')
            return self._on_one(
                method, kind, self.items[kind][parts[1]], parts[2:], body)

    def _volume_quota(self, method, project_id, defaults=None):
        if method == 'DELETE':
            self.volume_quotas.pop(project_id, None)
            self.deleted.append(('volume_quota', project_id))
            return 200, None
        return 200, {'quota_set': {'id': project_id, 'volumes': (
            10 if defaults else self.volume_quotas.get(project_id, 10))}}

    def _on_one(self, method, kind, item, rest, body):
        if rest == ['members']:
            if item['visibility'] != 'shared':
                raise Refusal(403, 'Only shared images have members.')
            return 200, {'members': [
                {'member_id': each} for each in self.related[item['id']]]}
        if rest == ['remove_router_interface']:
            if item['routes']:
                raise Refusal(409, 'It is required by one or more routes.')
            del self.items['port'][body['port_id']]
            self.deleted.append(('port', body['port_id']))
            return 200, body
        if method == 'DELETE':
            return self._delete(kind, item)
        if method == 'PUT':
            item.update(body[kind])
        return 200, item if kind == 'image' else {KINDS[kind].key[:-1]: item}

    # Lists

    def _is_listed(self, kind, item, query):
        def asked(name):
            return query.get(name, [None])[0]

        service, owner = KINDS[kind].service, item.get(KINDS[kind].owner)
        if service == CINDER and not asked('all_tenants'):
            return owner == OWN_PROJECT
        if kind == 'image' and (
            item['os_hidden'] != (asked('os_hidden') == 'true') or
            (item['visibility'] == 'community' and not asked('visibility'))
        ):
            return False
        if kind == 'stack' and item['tags'] and not asked('show_hidden'):
            return False
        for name, wanted in query.items():
            if name not in _NOT_FILTERS:
                has = owner if name in ('project_id', 'tenant') else item[name]
                if not set(has if isinstance(has, list) else [has]) & set(
                        wanted):
                    return False
        return True

    def _list(self, kind, query, headers):
        spec, items = KINDS[kind], self.items[kind]
        if kind == 'network_quota':  # It takes no filter, and has no pages.
            return {spec.key: [{'project_id': each} for each in items]}
        if kind == 'security_group':
            self._ensure_default_group(query.get('project_id'))
        (marker,) = query.get('marker', [''])
        if marker and marker not in items and spec.service != HEAT:
            raise Refusal(404 if spec.service in (NEUTRON, CINDER) else 400,
                          f'Marker {marker} could not be found.')
        limit = int(query.get('limit', [25 if kind == 'image' else 10**9])[0])
        if spec.service != HEAT:
            limit = min(limit, self.cap)
        if kind not in self._sorted:
            self._sorted[kind] = sorted(items)
        ids, page = self._sorted[kind], []
        for index in range(bisect.bisect(ids, marker), len(ids)):
            item = items.get(ids[index])
            if item and self._is_listed(kind, item, query):
                page.append(item)
                if len(page) == limit:
                    break
        body = {spec.key: [self._view(kind, each, query, headers)
                           for each in page]}
        # All link on from a full page, whether or not more follow.
        if len(page) == limit:
            link = f'http://behind-a-proxy.invalid/?marker={page[-1]["id"]}'
            body.update(
                {'next': f'/v2/images?marker={page[-1]["id"]}'}
                if kind == 'image' else
                {'links' if kind == 'stack' else f'{spec.key}_links': [
                    {'rel': 'previous', 'href': '/?page_reverse=True'},
                    {'rel': 'next', 'href': link}]})
        return body

    @staticmethod
    def _view(kind, item, query, headers):
        if kind == 'backup' and headers.get(
                'OpenStack-API-Version', '').split()[-1:] < ['3.18']:
            return {name: item[name] for name in ('id', 'name', 'status')}
        return {name: item[name] for name in query.get('fields', item)
                if name in item}

    def _ensure_default_group(self, project_ids):
        if project_ids and not any(
            (each['name'], each['project_id']) == ('default', project_ids[0])
            for each in self.items['security_group'].values()
        ):
            self.add('security_group', project_ids[0], name='default')

    # Deletes

    def _any(self, kind, test):
        return any(map(test, self.items[kind].values()))

    def _why_not_delete(self, kind, item):
        id = item['id']
        return {
            'backup': lambda: self._any(
                'backup', lambda each: each.get('parent') == id),
            'volume': lambda: item['attachments'] or self._any(
                'snapshot', lambda each: each['volume_id'] == id),
            'image': lambda: item['protected'],
            'port': lambda: item['device_owner'] == INTERFACE or self._any(
                'trunk', lambda each: each['port_id'] == id),
            'router': lambda: self._any(
                'port', lambda each: each['device_id'] == id),
            'subnet': lambda: self._any('port', lambda each: (
                each['device_owner'] != 'network:dhcp' and
                {'subnet_id': id} in each['fixed_ips'])),
            'network': lambda: self._any('port', lambda each: (
                each['device_owner'] != 'network:dhcp' and
                each['network_id'] == id)),
            'security_group': lambda: self._any(
                'port', lambda each: id in each['security_groups']),
        }.get(kind, bool)()

    def _delete(self, kind, item):
        service, id = KINDS[kind].service, item['id']
        if self._why_not_delete(kind, item) or item.get('status') not in (
                None, 'available', 'error'):
            raise Refusal({CINDER: 400, GLANCE: 403}.get(service, 409),
                          f'The {kind} is in use.')
        self.deleted.append((kind, id))
        if service == CINDER:
            item['status'] = 'deleting'
            return 202, None
        del self.items[kind][id]
        # What goes with it, whoever owns that.
        for other, fields in (
            ('subnet', ['network_id']), ('port', ['network_id']),
            ('rule', ['security_group_id', 'remote_group_id']),
        ):
            for each in list(self.items[other].values()):
                if id in map(each.get, fields):
                    del self.items[other][each['id']]
        return 204, None
