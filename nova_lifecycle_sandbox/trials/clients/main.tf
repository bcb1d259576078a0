# SPDX-License-Identifier: Apache-2.0
terraform {
  required_providers {
    openstack = { source = "registry.terraform.io/hashicorp/openstack" }
  }
}

variable "power_state" {
  default = "active"
}

data "openstack_images_image_v2" "tiny" {
  name = "tiny"
}

data "openstack_networking_network_v2" "public" {
  name = "public"
}

resource "openstack_networking_network_v2" "web" {
  name = "web"
}

resource "openstack_networking_subnet_v2" "web" {
  network_id  = openstack_networking_network_v2.web.id
  cidr        = "192.168.7.0/24"
  enable_dhcp = false
}

resource "openstack_networking_router_v2" "web" {
  external_network_id = data.openstack_networking_network_v2.public.id
}

resource "openstack_networking_router_interface_v2" "web" {
  router_id = openstack_networking_router_v2.web.id
  subnet_id = openstack_networking_subnet_v2.web.id
}

resource "openstack_networking_secgroup_v2" "web" {
  name = "web"
}

resource "openstack_networking_port_v2" "web" {
  network_id         = openstack_networking_network_v2.web.id
  security_group_ids = [openstack_networking_secgroup_v2.web.id]
  fixed_ip {
    subnet_id  = openstack_networking_subnet_v2.web.id
    ip_address = "192.168.7.10"
  }
}

resource "openstack_networking_floatingip_v2" "web" {
  pool       = "public"
  port_id    = openstack_networking_port_v2.web.id
  depends_on = [openstack_networking_router_interface_v2.web]
}

resource "openstack_blockstorage_volume_v3" "web" {
  size = 1
}

resource "openstack_compute_instance_v2" "web" {
  name            = "web"
  flavor_name     = "tiny"
  power_state     = var.power_state
  timeouts {
    update = "2m"
  }
  image_id        = data.openstack_images_image_v2.tiny.id
  security_groups = [openstack_networking_secgroup_v2.web.name]
  network {
    port = openstack_networking_port_v2.web.id
  }
  network {
    uuid        = openstack_networking_subnet_v2.web.network_id
    fixed_ip_v4 = "192.168.7.11"
  }
  block_device {
    uuid                  = data.openstack_images_image_v2.tiny.id
    source_type           = "image"
    destination_type      = "local"
    boot_index            = 0
    delete_on_termination = true
  }
  block_device {
    uuid             = openstack_blockstorage_volume_v3.web.id
    source_type      = "volume"
    destination_type = "volume"
    boot_index       = -1
  }
}
