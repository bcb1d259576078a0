# SPDX-License-Identifier: Apache-2.0
"""A Tempest service client for the lifecycle API."""

import json
import typing as ty
from urllib import parse

from tempest.lib.common import rest_client
from tempest.lib.services.compute import base_compute_client

VERSION_HEADER = 'OpenStack-Nova-Lifecycle-API-Version'

Reply = dict[str, ty.Any]


class LifecycleClient(base_compute_client.BaseComputeClient):
    """Each call checks for the one status that the API promises."""

    def _call(
        self,
        method: str,
        url: str,
        status: int | list[int],
        body: object = None,
        version: str | None = '1.0',
    ) -> ty.Any:
        headers = self.get_headers()
        if version:
            headers[VERSION_HEADER] = version
        response, text = self.request(
            method, url, headers=headers,
            body=None if body is None else json.dumps(body))
        self.expected_success(status, response.status)
        return rest_client.ResponseBody(
            response, json.loads(text) if text else None)

    def _get(self, path: str, **query: object) -> Reply:
        suffix = f'?{parse.urlencode(query)}' if query else ''
        return self._call('GET', f'os-lifecycle/{path}{suffix}', 200)

    def discover(self, version: str | None = '1.0') -> Reply:
        return self._call('GET', 'os-lifecycle', 200, version=version)

    def server_action(
        self, server_id: str, action: str, body: object = None,
        version: str | None = '1.0',
    ) -> Reply:
        return self._call(
            'POST', f'servers/{server_id}/action', 202, {action: body},
            version)

    def list_trash(self, **query: object) -> Reply:
        return self._get('trash', **query)

    def show_trash(self, server_id: str) -> Reply:
        return self._get(f'trash/{server_id}')

    def update_trash(self, server_id: str, **fields: object) -> Reply:
        return self._call(
            'PUT', f'os-lifecycle/trash/{server_id}', 200, {'server': fields})

    def update_retention(self, project_id: str, **fields: object) -> Reply:
        return self._call(
            'PUT', f'os-lifecycle/retentions/{project_id}', 200,
            {'retention': fields}, '1.3' if 'attachments' in fields else '1.0')

    def delete_retention(self, project_id: str) -> Reply:
        return self._call(
            'DELETE', f'os-lifecycle/retentions/{project_id}', 204)

    def create_evacuation(self, **fields: object) -> Reply:
        return self._call(
            'POST', 'os-lifecycle/evacuations',
            200 if fields.get('dry_run') else 202, {'evacuation': fields})

    def list_evacuations(self) -> Reply:
        return self._get('evacuations')

    def show_evacuation(self, evacuation_id: str) -> Reply:
        return self._get(f'evacuations/{evacuation_id}')

    def create_orphan_scan(self) -> Reply:
        return self._call(
            'POST', 'os-lifecycle/orphan-scans', 202, {'orphan_scan': {}})

    def show_orphan_scan(self, scan_id: str) -> Reply:
        return self._get(f'orphan-scans/{scan_id}')

    def list_orphans(self, **query: object) -> Reply:
        return self._get('orphans', **query)

    def orphan_action(
        self, server_id: str, action: str, body: object = None,
    ) -> Reply:
        return self._call(
            'POST', f'os-lifecycle/orphans/{server_id}/action', [200, 202],
            {action: body})
