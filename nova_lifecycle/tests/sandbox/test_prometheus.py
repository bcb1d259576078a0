# SPDX-License-Identifier: Apache-2.0
"""The manual's set-up, with a real Prometheus and a read-only user."""

import os
import pathlib
import shutil
import socket
import subprocess

import fixtures
import requests
import testtools
import yaml

from nova_lifecycle.tests.sandbox import base

ETC = pathlib.Path(__file__).parents[3] / 'etc/prometheus'
PROGRAMS = ('prometheus', 'prometheus-node-exporter', 'promtool')


def free_address():
    with socket.create_server(('127.0.0.1', 0)) as listener:
        return f'127.0.0.1:{listener.getsockname()[1]}'


@testtools.skipUnless(all(map(shutil.which, PROGRAMS)), 'Needs Prometheus')
class PrometheusTest(base.SandboxTestCase):

    def serve(self, *argv):
        server = subprocess.Popen(argv, stderr=subprocess.DEVNULL)
        self.addCleanup(server.wait)
        self.addCleanup(server.kill)

    def test_the_alert_rules(self):
        done = subprocess.run(
            ['promtool', 'test', 'rules', ETC / 'alerts_test.yml'],
            capture_output=True, text=True)
        self.assertEqual(0, done.returncode, done.stdout + done.stderr)

    def test_a_dead_host_raises_an_alert(self):
        work = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        identity = self.admin.identity
        role = identity.create_role(name='lifecycle_monitor')
        self.addCleanup(identity.delete_role, role)
        user = identity.create_user(name='monitor', password='not-a-secret')
        self.addCleanup(identity.delete_user, user)
        identity.assign_project_role_to_user(
            self.demo.current_project_id, user, role)
        clouds = yaml.safe_load(self.sandbox.paths.clouds_yaml.read_text())
        clouds['clouds']['demo']['auth'].update(
            username='monitor', password='not-a-secret')
        (work / 'clouds.yaml').write_text(yaml.safe_dump(clouds))

        self.create_server(host='host1')
        server = self.create_server()
        monitor = self.connect(
            'demo', username='monitor', password='not-a-secret')
        self.assertEqual(403, monitor.compute.delete(
            f'/servers/{server.id}').status_code)
        self.fail_host('host1')

        def fetch():
            subprocess.run([ETC / 'fetch-metrics', work], check=True, env={
                'PATH': f'{base.SCRIPTS}:{os.defpath}', 'OS_CLOUD': 'demo',
                'OS_CLIENT_CONFIG_FILE': work / 'clouds.yaml'})
            return (work / 'nova_lifecycle.prom').read_text()

        self.wait_until(lambda: 'forced_down="true"' in fetch())
        subprocess.run(['promtool', 'check', 'metrics'], input=fetch(),
                       text=True, check=True)
        exporter, prometheus = free_address(), free_address()
        (work / 'prometheus.yml').write_text(yaml.safe_dump({
            'global': {'scrape_interval': '1s', 'evaluation_interval': '1s'},
            'rule_files': [str(ETC / 'alerts.yml')],
            'scrape_configs': [{'job_name': 'node', 'static_configs': [
                {'targets': [exporter]}]}]}))
        self.serve(
            'prometheus-node-exporter', f'--web.listen-address={exporter}',
            '--collector.disable-defaults', '--collector.textfile',
            f'--collector.textfile.directory={work}')
        self.serve(
            'prometheus', f'--web.listen-address={prometheus}',
            f'--config.file={work}/prometheus.yml',
            f'--storage.tsdb.path={work}/data')
        session = self.enterContext(requests.Session())
        session.trust_env = False

        def alerts():
            try:
                reply = session.get(f'http://{prometheus}/api/v1/alerts')
                return {each['labels']['alertname']: each['labels'].get('host')
                        for each in reply.json()['data']['alerts']}
            except requests.RequestException:
                return {}

        self.wait_until(lambda: 'host1' == alerts().get(
            'NovaLifecycleHostDownWithServers'), 'the alert')
        self.wait_until(lambda: 'NovaLifecycleReadingStale' not in alerts())
