# SPDX-License-Identifier: Apache-2.0
"""Owners who live in a real OpenLDAP."""

import importlib.util
import os
import pathlib
import subprocess

import fixtures
import testtools

from nova_lifecycle.tests.sandbox import test_orphans
from nova_lifecycle_sandbox import ports

SLAPD = '/usr/sbin/slapd'
SUFFIX = 'dc=example,dc=org'
CONFIG = """
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
moduleload /usr/lib/ldap/back_mdb
database mdb
suffix {suffix}
directory {data}
"""
ROOT = f'dn: {SUFFIX}\nobjectClass: domain\ndc: example\n\n'
PERSON = ('dn: cn={0},{1}\nobjectClass: inetOrgPerson\ncn: {0}\nsn: {0}\n'
          'userPassword: {2}\n\n')


@testtools.skipUnless(
    os.path.exists(SLAPD) and importlib.util.find_spec('ldappool'),
    'Needs slapd, and the extra "full"')
class LdapTest(test_orphans.OrphanTestCase):

    def start_directory(self, *people):
        data = self.useFixture(fixtures.TempDir()).path
        conf = self.work / 'slapd.conf'
        conf.write_text(CONFIG.format(suffix=SUFFIX, data=data))
        subprocess.run(
            [SLAPD, '-T', 'add', '-f', conf], check=True, text=True,
            input=ROOT + ''.join(
                PERSON.format(name, SUFFIX, test_orphans.PASSWORD)
                for name in people))
        self.slapd = subprocess.Popen(
            [SLAPD, '-d', '0', '-f', conf, '-h', f'ldap://{self.address}'])
        self.addCleanup(self.stop_directory)
        self.wait_until(lambda: ports.is_listening(self.port))

    def stop_directory(self):
        self.slapd.kill()
        self.slapd.wait()

    def use_directory(self, domain):
        (self.work / f'keystone.{domain.name}.conf').write_text(
            f'[identity]\ndriver = ldap\n[ldap]\nurl = ldap://{self.address}\n'
            f'suffix = {SUFFIX}\nuser_tree_dn = {SUFFIX}\n'
            f'group_tree_dn = {SUFFIX}\nuser_enabled_emulation = false\n'
            f'user_enabled_default = true\npool_retry_max = 1\n')
        plain = self.sandbox.paths.conf('keystone').read_text()
        self.addCleanup(self.restart_keystone, plain)
        # With no cache, Keystone shows at once what it would in ten minutes.
        self.restart_keystone(plain.replace('[identity]\n', (
            f'[identity]\ndomain_specific_drivers_enabled = true\n'
            f'domain_config_dir = {self.work}\ncaching = false\n')))

    def test_an_outage_a_purge_of_mappings_and_a_real_deletion(self):
        self.work = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        self.port = self.enterContext(ports.reserved())
        self.address = f'127.0.0.1:{self.port}'
        self.start_directory('heir', 'leaver')
        domain = self.identity.create_domain(name=self.unique_name())
        self.addCleanup(self.identity.delete_domain, domain)
        self.addCleanup(self.identity.update_domain, domain, is_enabled=False)
        self.use_directory(domain)
        project = self.new_project()
        users = {each.name: each
                 for each in self.identity.users(domain_id=domain.id)}
        for user in users.values():
            self.identity.assign_project_role_to_user(project, user, self.role)
        server = self.create_server(self.log_in(users['leaver'], project))

        def purge_mappings():
            self.keystone_manage('mapping_purge', '--all')
            # Keystone answers for one who has logged in from a row of its own.
            self.assertEqual(404, self.identity.get(
                f'/users/{users["heir"].id}').status_code)

        self.stop_directory()
        self.scan('failed')
        self.assertIsNone(self.finding(server))
        self.start_directory('heir')
        self.scan()
        self.assertEqual('user_deleted', self.finding(server)['reason'])
        self.order(server, 'reassign', {'user_id': users['heir'].id})
        self.wait_until(lambda: self.finding(server) is None)

        self.stop_directory()
        purge_mappings()
        self.scan('failed')
        self.start_directory('heir')
        self.scan()
        self.assertIsNone(self.finding(server))
