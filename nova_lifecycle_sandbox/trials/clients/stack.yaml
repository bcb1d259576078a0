# SPDX-License-Identifier: Apache-2.0
heat_template_version: wallaby
parameters:
  # Another value replaces the server.
  generation: {type: string, default: first}
resources:
  network:
    type: OS::Neutron::Net
    properties: {name: web}
  subnet:
    type: OS::Neutron::Subnet
    properties:
      {network: {get_resource: network}, cidr: 192.168.7.0/24,
       enable_dhcp: false}
  router:
    type: OS::Neutron::Router
    properties:
      external_gateway_info: {network: public}
  interface:
    type: OS::Neutron::RouterInterface
    properties: {router: {get_resource: router}, subnet: {get_resource: subnet}}
  group:
    type: OS::Neutron::SecurityGroup
    properties: {name: web}
  port:
    type: OS::Neutron::Port
    depends_on: subnet
    properties:
      network: {get_resource: network}
      security_groups: [{get_resource: group}]
      fixed_ips: [{ip_address: 192.168.7.10}]
  floating:
    type: OS::Neutron::FloatingIP
    depends_on: interface
    properties: {floating_network: public, port_id: {get_resource: port}}
  volume:
    type: OS::Cinder::Volume
    properties: {size: 1}
  server:
    type: OS::Nova::Server
    depends_on: subnet
    properties:
      name: web
      image: tiny
      flavor: tiny
      user_data_format: RAW
      user_data: {get_param: generation}
      networks:
        - port: {get_resource: port}
        - {network: {get_resource: network}, fixed_ip: 192.168.7.11}
  attachment:
    type: OS::Cinder::VolumeAttachment
    properties:
      {instance_uuid: {get_resource: server}, volume_id: {get_resource: volume}}
