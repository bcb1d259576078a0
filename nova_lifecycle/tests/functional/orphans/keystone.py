# SPDX-License-Identifier: Apache-2.0
"""A stand-in for Keystone on a loopback port, which can be made to fail.

The tests in tests/sandbox put the same questions to the real one.
"""

import collections
import http.server
import json
import threading
from urllib import parse

SERVICE = 'service'
PAGE_LENGTH = 1000


def error(code, message):
    return code, {'error': {'code': code, 'message': message, 'title': ''}}


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = 'HTTP/1.1'
    disable_nagle_algorithm = True

    def do_GET(self):
        self.rfile.read(int(self.headers.get('Content-Length', 0)))
        url = parse.urlsplit(self.path)
        status, body = self.server.keystone.answer(
            parse.unquote(url.path), dict(parse.parse_qsl(url.query)))
        is_page = isinstance(body, str)
        data = (body if is_page else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header(
            'Content-Type', 'text/html' if is_page else 'application/json')
        self.send_header('Content-Length', str(len(data)))
        self.send_header('X-Subject-Token', 'token')
        self.end_headers()
        self.wfile.write(data)

    do_POST = do_GET

    def log_message(self, *args):
        pass


class _Server(http.server.ThreadingHTTPServer):

    def handle_error(self, request, client_address):
        """A client that timed out has hung up."""


class Keystone:

    def __init__(self):
        #: By ``users``, ``projects`` and ``domains``, then by id.
        self.entities = collections.defaultdict(dict)
        #: The users with a role, by project.
        self.roles = collections.defaultdict(set)
        #: The roles that each of them has.
        self.role_names = ['member', 'reader']
        #: Of the group ``staff``: a scope's kind and id, and if inherited.
        self.group_roles = []
        #: By user, the group that a mapping gave, if that has not expired.
        self.mapped_group = {}
        self.identity_providers = []
        #: LDAP users that answer 404 until a list has shown them.
        self.unmapped = set()
        #: Other services in the catalog: a function of path and query each.
        self.services = {}
        #: Gets a path, and may return the reply in Keystone's place.
        self.interfere = lambda path: None
        self.calls = []
        self.add('domain', 'default')
        self.add('user', SERVICE)
        self.add('project', SERVICE)
        self._server = _Server(('127.0.0.1', 0), _Handler)
        self._server.keystone = self
        self.url = f'http://127.0.0.1:{self._server.server_port}'

    def start(self):
        threading.Thread(
            target=self._server.serve_forever, args=(0.02,), daemon=True,
        ).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

    def auth_options(self):
        return {'auth_url': f'{self.url}/v3', 'user_id': SERVICE,
                'password': 'secret', 'project_id': SERVICE}

    def add(self, kind, entity_id, enabled=True, domain_id='default', **more):
        self.entities[f'{kind}s'][entity_id] = {
            'id': entity_id, 'enabled': enabled, 'domain_id': domain_id,
            **more}

    def add_member(self, project_id, user_id, **user):
        self.add('project', project_id)
        self.add('user', user_id, **user)
        self.roles[project_id].add(user_id)

    def delete(self, kind, entity_id):
        self.entities[f'{kind}s'].pop(entity_id, None)

    def has(self, kind, entity_id):
        return entity_id in self.entities[f'{kind}s']

    def answer(self, path, query):
        self.calls.append(path)
        if reply := self.interfere(path):
            return reply
        _, service, rest = path.split('/', 2)
        if service in self.services:
            return self.services[service](f'/{rest}', query)
        if rest == 'auth/tokens':
            return 201, self._token()
        if rest == 'role_assignments':
            return 200, {rest: self._assignments(query)}
        if rest == 'OS-FEDERATION/identity_providers':
            return 200, {'identity_providers': self.identity_providers}
        kinds, _, entity_id = rest.partition('/')
        if entity_id.endswith('/groups'):
            group = self.mapped_group.get(entity_id.removesuffix('/groups'))
            return 200, {'groups': [
                {'id': group, 'membership_expires_at': '2999-01-01T00:00:00Z'},
            ] if group else []}
        if not entity_id:
            return 200, self._page(kinds, query)
        entity = self.entities[kinds].get(entity_id)
        if entity and entity_id not in self.unmapped:
            return 200, {kinds[:-1]: entity}
        return error(404, f'Could not find {kinds[:-1]}: {entity_id}.')

    def _assignments(self, query):
        kind = 'project' if 'scope.project.id' in query else 'domain'
        scope_id = query[f'scope.{kind}.id']
        found = [{'user': {'id': each}, 'scope': {}, 'role': {'name': name}}
                 for each in self.roles[scope_id]
                 if query.get('user.id', each) == each
                 for name in self.role_names]
        if 'effective' not in query:
            found += [
                {'group': {'id': 'staff'}, 'scope': (
                    {'OS-INHERIT:inherited_to': 'projects'} if inherited
                    else {})}
                for *scope, inherited in self.group_roles
                if scope == [kind, scope_id]]
        return found

    def _page(self, kinds, query):
        length = min(int(query.get('limit', PAGE_LENGTH)), PAGE_LENGTH)
        ids = sorted(each for each in self.entities[kinds]
                     if each > query.get('marker', ''))
        self.unmapped.difference_update(ids[:length])
        link = 'limit' in query and ids[length:] and (
            f'{self.url}/v3?marker={ids[length - 1]}')
        return {kinds: [self.entities[kinds][each] for each in ids[:length]],
                'links': {'next': link or None}}

    def _token(self):
        own = {'id': SERVICE, 'name': SERVICE, 'domain': {'id': 'default'}}
        paths = {'identity': 'v3', **{name: name for name in self.services}}
        return {'token': {
            'methods': ['password'], 'expires_at': '2999-01-01T00:00:00Z',
            'user': own, 'project': own,
            'catalog': [
                {'type': name, 'name': name, 'endpoints': [
                    {'interface': 'public', 'url': f'{self.url}/{path}'}]}
                for name, path in paths.items()]}}
