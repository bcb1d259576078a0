# SPDX-License-Identifier: Apache-2.0
- hosts: localhost
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - tags: build
      block:
        - openstack.cloud.network: {name: web}
        - openstack.cloud.subnet:
            {name: web, network: web, cidr: 192.168.7.0/24,
             is_dhcp_enabled: false}
        - openstack.cloud.router: {name: web, network: public, interfaces: [web]}
        - openstack.cloud.security_group: {name: web}
        - openstack.cloud.port:
            {name: web, network: web, security_groups: [web],
             fixed_ips: [{ip_address: 192.168.7.10}]}
        - openstack.cloud.volume: {name: web, size: 1}

    - tags: [replace, teardown]
      openstack.cloud.server: {name: web, state: absent}

    - tags: [build, replace]
      block:
        - openstack.cloud.server:
            name: web
            image: tiny
            flavor: tiny
            auto_ip: false
            security_groups: [web]
            volumes: [web]
            nics:
              - {port-name: web}
              - {net-name: web, fixed_ip: 192.168.7.11}
        - openstack.cloud.floating_ip:
            {server: web, network: public, fixed_address: 192.168.7.11,
             reuse: true}

    - tags: teardown
      block:
        - openstack.cloud.floating_ip_info: {project: "{{ project }}"}
          register: floating
        - openstack.cloud.resource:
            {service: network, type: ip, attributes: {id: "{{ item.id }}"},
             state: absent}
          loop: "{{ floating.floating_ips }}"
        - openstack.cloud.volume: {name: web, state: absent}
        - openstack.cloud.port: {name: web, state: absent}
        - openstack.cloud.security_group: {name: web, state: absent}
        - openstack.cloud.router: {name: web, state: absent}
        - openstack.cloud.network: {name: web, state: absent}
