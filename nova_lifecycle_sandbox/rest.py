# SPDX-License-Identifier: Apache-2.0
"""A small REST client for a sandbox's own APIs."""

import typing as ty

import requests

from nova_lifecycle_sandbox import errors
from nova_lifecycle_sandbox import layout

_TIMEOUT = 300
_VERSIONS = {'nova': 'compute 2.95', 'placement': 'placement 1.39',
             'cinder': 'volume 3.60'}


class RequestFailed(errors.SandboxError):
    """An API refused a request (``status``), or didn't answer (None)."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Client:
    """Calls the APIs as one of the sandbox's users."""

    def __init__(
        self, settings: layout.Settings, user: str = 'admin',
        project: str | None = None,
    ) -> None:
        self._settings = settings
        self._user = user
        self._project = project or user
        self._token: str | None = None

    def _send(
        self, api: str, method: str, path: str, **kwargs: ty.Any,
    ) -> requests.Response:
        url = self._settings.url(api) + path
        try:
            with requests.Session() as session:
                session.trust_env = False  # Never through a proxy.
                reply = session.request(
                    method, url, timeout=_TIMEOUT, **kwargs)
        except requests.RequestException as exc:
            raise RequestFailed(f'{method} {url}: {exc}') from None
        if not reply.ok:
            raise RequestFailed(
                f'{method} {url}: {reply.status_code} {reply.text[:1000]}',
                reply.status_code)
        return reply

    def _log_in(self) -> str:
        named = {'name': self._user, 'domain': {'id': 'default'}}
        user = dict(named, password=self._settings.password)
        reply = self._send('keystone', 'POST', '/auth/tokens', json={'auth': {
            'identity': {'methods': ['password'], 'password': {'user': user}},
            'scope': {'project': dict(named, name=self._project)}}})
        return reply.headers['X-Subject-Token']

    def call(
        self,
        api: str,
        method: str,
        path: str,
        body: object = None,
        headers: dict[str, str] | None = None,
    ) -> ty.Any:
        """Send a request, and return the reply's JSON if it has any."""
        self._token = self._token or self._log_in()
        headers = {'X-Auth-Token': self._token, **(headers or {})}
        if api in _VERSIONS:
            headers.setdefault('OpenStack-API-Version', _VERSIONS[api])
        if isinstance(body, bytes):
            headers['Content-Type'] = 'application/octet-stream'
            reply = self._send(api, method, path, headers=headers, data=body)
        else:
            reply = self._send(api, method, path, headers=headers, json=body)
        return reply.json() if reply.content else None

    def get(self, api: str, path: str) -> ty.Any:
        return self.call(api, 'GET', path)

    def create(self, api: str, path: str, **body: object) -> ty.Any:
        """POST one wrapped resource, and return it unwrapped."""
        (kind,) = body
        return self.call(api, 'POST', path, body)[kind]

    def compute_services(self) -> dict[str, dict[str, ty.Any]]:
        reply = self.get('nova', '/os-services?binary=nova-compute')
        return {service['host']: service for service in reply['services']}

    def set_forced_down(self, host: str, forced_down: bool) -> None:
        service_id = self.compute_services()[host]['id']
        self.call('nova', 'PUT', f'/os-services/{service_id}',
                  {'forced_down': forced_down})
