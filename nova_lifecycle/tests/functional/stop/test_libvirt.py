# SPDX-License-Identifier: Apache-2.0
"""PCI, vTPM and UEFI, on Nova's libvirt driver and its fixtures."""

from unittest import mock

import fixtures
from nova.compute import claims
from nova import objects
from nova.tests.fixtures import libvirt as fakelibvirt
from nova.tests.functional.libvirt import base as libvirt_base
from nova.tests.functional.libvirt import test_vtpm
from nova.virt.libvirt import driver
from oslo_serialization import jsonutils

from nova_lifecycle.tests.functional.stop import base

GPU = {'vendor_id': fakelibvirt.PCI_VEND_ID,
       'product_id': fakelibvirt.PCI_PROD_ID}


def with_tpm():
    host = fakelibvirt.virConnect
    if hasattr(host, '_domain_capability_tpm'):
        return mock.patch.object(host, '_domain_capability_tpm',
                                 host._domain_capability_tpm_supported)
    # Nova 33
    return mock.patch.object(
        host, '_domain_capability_devices',
        host._domain_capability_devices_with_tpm_supported)


class Driver(driver.LibvirtDriver):
    storage = None


class LibvirtTest(base.PowerTestCase, libvirt_base.ServersTestBase):
    HOSTS = ()
    DRIVER = Driver
    ADDITIONAL_FILTERS = ['PciPassthroughFilter']

    def setUp(self):
        self.flags(compute_driver='libvirt.LibvirtDriver')
        self.flags(device_spec=[jsonutils.dumps(GPU)], group='pci',
                   alias=[jsonutils.dumps({**GPU, 'name': 'gpu'})])
        self.flags(swtpm_enabled=True, group='libvirt')
        self.flags(backend=f'{test_vtpm.__name__}.FakeKeyManager',
                   group='key_manager')
        super().setUp()
        self.useFixture(
            fixtures.MockPatchObject(Driver, '_check_vtpm_support'))
        self.set_options(stop_mode='offload')

    def start_host(self):
        self.start_compute(
            'host1', pci_info=fakelibvirt.HostPCIDevicesInfo(num_pci=1))

    def gpu_holder(self):
        (node,) = objects.ComputeNodeList.get_all(self.ctxt)
        (device,) = objects.PciDeviceList.get_by_compute_node(
            self.ctxt, node.id)
        return device.instance_uuid

    def boot_with_gpu(self):
        return self.boot(
            flavorRef=self.flavor_with({'pci_passthrough:alias': 'gpu:1'}))

    def assert_gpu_changes_hands(self):
        self.start_host()
        first = self.boot_with_gpu()
        self.act(first, 'os-stop')
        self.wait(first, 'SHUTOFF')
        self.assertEqual({'pci:gpu': 1}, self.call(
            'GET', 'os-lifecycle/stopped-usage',
        )['usage']['freeable']['devices'])
        self.offload(first, mode='auto')
        self.assertIsNone(self.gpu_holder())

        second = self.boot_with_gpu()
        self.assertEqual(second['id'], self.gpu_holder())
        self.act(first, 'os-start')
        self.assertIn('No valid host', self.reason(first))
        self.assert_offloaded(first)

        self.offload(second, mode='auto')
        self.start(first)
        self.assertEqual(first['id'], self.gpu_holder())

    def test_gpu_freed_by_a_stop_is_claimed_by_another(self):
        self.assert_gpu_changes_hands()

    def test_gpu_is_freed_by_an_offload_in_the_trash(self):
        self.start_host()
        self.set_options(trash_offload_after=1)
        server = self.boot_with_gpu()
        self.call('DELETE', f'servers/{server["id"]}')
        self.wait(server, 'SOFT_DELETED')
        self.advance(2)
        self.run_workers()
        self.assertIsNone(self.wait(server, 'SOFT_DELETED')[base.HOST])
        self.assertIsNone(self.gpu_holder())
        self.act(server, 'restore')
        self.wait(server, 'ACTIVE')
        self.assertEqual(server['id'], self.gpu_holder())

    def test_gpu_tracked_in_placement(self):
        self.flags(report_in_placement=True, group='pci')
        self.flags(pci_in_placement=True, group='filter_scheduler')
        self.assert_gpu_changes_hands()

    def test_gpu_is_freed_when_a_start_is_cut_short(self):
        self.start_host()
        server = self.offload(self.boot_with_gpu())
        with mock.patch.object(claims.Claim, 'abort'):
            with self.killed_at(Driver, 'spawn'):
                self.act(server, 'os-start')
            self.restart_compute_service('host1')
        self.assert_offloaded(server)
        self.assertIsNone(self.gpu_holder())
        self.start(server)
        self.assertEqual(server['id'], self.gpu_holder())

    @with_tpm()
    def test_vtpm_and_uefi_stay_on_their_host(self):
        self.start_host()
        vtpm = self.boot(flavorRef=self.flavor_with({'hw:tpm_version': '2.0'}))
        uefi = self.boot(imageRef=self.image(
            hw_firmware_type='uefi', hw_machine_type='q35'))
        self.assertIn('vTPM', self.stop_refused(409, vtpm, accept_loss=True))
        self.assertIn('UEFI variables', self.stop_refused(409, uefi))
        for server in (vtpm, uefi):
            self.stop(server, 'auto')
            self.assertEqual('host1', self.wait(server, 'SHUTOFF')[base.HOST])
            self.assertIn(
                server['id'], self.driver('host1').list_instance_uuids())
