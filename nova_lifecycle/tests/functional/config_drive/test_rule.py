# SPDX-License-Identifier: Apache-2.0
"""A guest has a drive when the request, the image or the host asks."""

import itertools
from unittest import mock

from nova_lifecycle.tests.functional.config_drive import base


class RuleTest(base.ConfigDriveTestCase):

    def test_all_twelve_combinations(self):
        for requested, value, forced in itertools.product(
            (False, True), (None, 'optional', 'mandatory'), (False, True),
        ):
            self.flags(force_config_drive=forced)
            server = self.boot(self.image(value), config_drive=requested)
            self.assert_drive(
                requested or value == 'mandatory' or forced, server)

    def test_field_is_true_while_building(self):
        with mock.patch(
            'nova.compute.rpcapi.ComputeAPI.build_and_run_instance',
        ):
            server = self.create(self.image('mandatory')).json()['server']
        shown = self.api.get_server(server['id'])
        self.assertEqual(
            ('BUILD', 'True'), (shown['status'], shown['config_drive']))

    def test_boot_from_volume(self):
        server = self.boot(**self.volume(img_config_drive='mandatory'))
        self.assert_drive(True, server)

    def test_rebuild_to_and_from_a_mandatory_image(self):
        server = self.boot(self.image())
        reply = self.action(
            server, 'rebuild', {'imageRef': self.image('mandatory')}).json()
        self.assertEqual('True', reply['server']['config_drive'])
        self.wait(server, 'ACTIVE')
        self.assert_drive(True, server)

        # Nova does not record who asked for a drive, so it keeps it.
        self.act(server, 'rebuild', {'imageRef': self.image('optional')})
        self.assert_drive(True, server)

    def test_resize(self):
        server = self.boot(self.image('mandatory'))
        self.resize(server)
        self.assert_drive(True, server)

    def test_evacuate(self):
        server = self.boot(self.image('mandatory'))
        self.evacuate(server)
        self.assert_drive(True, server)

    def test_unshelve_follows_the_first_host_not_the_new_one(self):
        for forced in (True, False):
            self.flags(force_config_drive=forced)
            server = self.boot(self.image())
            self.act(server, 'shelve', then='SHELVED_OFFLOADED')
            self.flags(force_config_drive=not forced)
            self.act(server, 'unshelve')
            self.assert_drive(forced, server)

    def test_unshelve(self):
        server = self.boot(self.image('mandatory'))
        self.act(server, 'shelve', then='SHELVED_OFFLOADED')
        self.act(server, 'unshelve')
        self.assert_drive(True, server)


class RescueTest(base.ConfigDriveTestCase):

    def rescue(self, server, value, then='RESCUE', **properties):
        image_id = self.image(value, **properties)
        self.act(server, 'rescue', {'rescue_image_ref': image_id}, then)

    def test_mandatory_image_has_a_drive_for_the_rescue_alone(self):
        server = self.boot(self.image())
        for properties in ({}, base.STABLE_RESCUE):
            self.rescue(server, 'mandatory', **properties)
            self.assert_drive(True, server)
            self.act(server, 'unrescue')
            self.assert_drive(False, server)
            self.act(server, 'reboot', {'type': 'HARD'})
            self.assert_drive(False, server)

    def test_server_keeps_its_own_drive(self):
        server = self.boot(self.image(), config_drive=True)
        for value, properties in itertools.product(
            ('optional', 'mandatory'), ({}, base.STABLE_RESCUE),
        ):
            self.rescue(server, value, **properties)
            self.assert_drive(True, server)
            self.act(server, 'unrescue')
            self.assert_drive(True, server)

    def test_optional_image_adds_none(self):
        server = self.boot(self.image())
        self.rescue(server, 'optional')
        self.assert_drive(False, server)

    def test_guest_that_libvirt_has_forgotten(self):
        server = self.boot(self.image())
        connection = self.computes['host1'].driver._host.get_connection()
        domain = connection.lookupByUUIDString(server['id'])
        domain.destroy()
        domain.undefine()
        self.rescue(server, 'mandatory')
        self.act(server, 'unrescue')
        self.assert_drive(False, server)

    def test_rescue_that_ends_without_an_unrescue(self):
        server = self.boot(self.image())
        disks = self.disks(server)
        self.rescue(server, 'mandatory')
        self.act(server, 'os-resetState', {'state': 'active'})
        self.act(server, 'reboot', {'type': 'HARD'})
        self.assertEqual(disks, self.disks(server))

        self.act(server, 'rebuild', {'imageRef': self.image('mandatory')})
        self.assert_drive(True, server)
