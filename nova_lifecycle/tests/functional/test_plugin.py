# SPDX-License-Identifier: Apache-2.0
"""What all features share: loading, the microversion, and the tables."""

from alembic import autogenerate
from alembic.runtime import migration as alembic_migration
from nova import service
from stevedore import exception as stevedore_exception

from nova_lifecycle.api import microversion
from nova_lifecycle.db import base as db_base
from nova_lifecycle.db import migration
from nova_lifecycle import plugin
from nova_lifecycle import policies
from nova_lifecycle.runtime import workers as runtime
from nova_lifecycle.tests.functional import base


class PluginTest(base.LifecycleTestCase):
    HOSTS = ('host1',)

    def test_any_user_can_discover_the_plugin(self):
        found = self.call(
            'GET', 'os-lifecycle', api=self.api_fixture.other_api)
        self.assertEqual(
            {'min_version': '1.0', 'max_version': '1.7'}, found['version'])
        self.assertTrue(found['features']['trash'])
        self.flags(reclaim_instance_interval=0)
        self.assertFalse(self.call('GET', 'os-lifecycle')['features']['trash'])

    def test_the_microversion_header(self):
        server = self.boot()
        for path, default in (
            ('os-lifecycle/trash', '1.0'), (f'servers/{server["id"]}', None),
        ):
            for asked, status, echoed in (
                (None, 200, default), ('1.0', 200, '1.0'),
                ('latest', 200, '1.7'), ('1.8', 406, None),
                ('0.9', 406, None), ('2.0', 406, None), ('1', 400, None),
                ('', 400, None), ('one.zero', 400, None), ('1.0.0', 400, None),
                ('1.-1', 400, None), ('1.' + '9' * 5000, 400, None),
            ):
                response = self.request('GET', path, headers=(
                    {} if asked is None else {microversion.HEADER: asked}))
                self.assertEqual(status, response.status_code, asked)
                self.assertEqual(
                    echoed, response.headers.get(microversion.HEADER))
                self.assertIn(microversion.HEADER, response.headers['Vary'])
                self.assertIn('OpenStack-API', response.headers['Vary'])

    def test_an_error_echoes_the_version(self):
        response = self.request('GET', 'os-lifecycle/trash/x')
        self.assertEqual(['itemNotFound'], list(response.json()))
        self.assertEqual('1.0', response.headers[microversion.HEADER])

    def test_every_route_is_guarded_by_a_documented_rule(self):
        def shape(method, path):
            return method, tuple(
                '{}' if part.startswith('{') else part
                for part in path.split('/'))

        guarded = {
            shape(operation['method'], operation['path'].split()[0])
            for rule in policies.list_rules() for operation in rule.operations}
        for route in plugin.ROUTES:
            self.assertIn(
                shape(route.method, '/os-lifecycle' + route.path), guarded)

    def test_a_plugin_that_cannot_load_stops_the_service(self):
        self.flags(enabled_plugins=['lifecycle', 'lifecyle'])
        self.addCleanup(self.flags, enabled_plugins=['lifecycle'])
        error = self.assertRaises(
            stevedore_exception.NoMatches,
            service.Service.create, binary='nova-conductor')
        self.assertIn('lifecyle', str(error))

    def test_a_cell_conductor_runs_no_workers(self):
        def binaries():
            return {worker.binary
                    for worker in self.lifecycle.plugin.running_workers()}

        self.assertEqual({runtime.COMPUTE, runtime.CONDUCTOR}, binaries())
        self.conductor.stop()
        self.flags(conductor_workers=False, group='lifecycle')
        self.start_service('conductor', host='cell-conductor')
        self.assertEqual({runtime.COMPUTE}, binaries())

    def test_the_migrations_build_the_models(self):
        migration.upgrade()
        self.assertEqual(
            migration.head_revision(), migration.current_revision())
        with db_base.get_engine().connect() as connection:
            context = alembic_migration.MigrationContext.configure(
                connection, opts={
                    'version_table': migration.VERSION_TABLE,
                    'include_name': lambda name, kind, parents: (
                        kind != 'table' or name.startswith('lifecycle_'))})
            self.assertEqual([], autogenerate.compare_metadata(
                context, db_base.METADATA))
