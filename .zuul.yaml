---
- job:
    name: nova-lifecycle-tox-functional-eventlet
    parent: openstack-tox-functional-py311
    description: Run the functional tests with Nova on eventlet.
    vars:
      tox_envlist: functional-eventlet

- job:
    name: nova-lifecycle-tox-2026.1
    parent: openstack-tox-functional-py311
    description: Test on Nova 33, and the upgrade from it.
    timeout: 3600
    vars:
      tox_envlist: functional-2026.1,series-2026.1,upgrade

- job:
    name: nova-lifecycle-tox-series
    parent: openstack-tox-py311
    description: |
      Run the tests that the series adds to Nova, and compare Nova's own
      tests before and after it.
    timeout: 5400
    vars:
      tox_envlist: series,nova

- job:
    name: nova-lifecycle-tox-sandbox
    parent: openstack-tox-py311
    description: Run the tests that start real services.
    vars:
      tox_envlist: sandbox

- job:
    name: nova-lifecycle-tox-simulation
    parent: openstack-tox-py311
    description: Run one short seed of the simulator.
    vars:
      tox_envlist: simulation

- job:
    name: nova-lifecycle-tox-long
    parent: openstack-tox-functional-py311
    description: Run what is slow and seldom breaks.
    timeout: 7200
    vars:
      tox_envlist: long

- job:
    name: nova-lifecycle-tox-mypy
    parent: openstack-tox-py311
    description: Check the types.
    vars:
      tox_envlist: mypy

- job:
    name: nova-lifecycle-tempest-multinode
    parent: tempest-multinode-full-py3
    description: Run the Tempest plugin on a two-node DevStack.
    override-checkout: stable/2026.2
    required-projects:
      - openstack/nova
    irrelevant-files:
      - ^.*\.(md|rst)$
      - ^(doc|kolla|releasenotes|specs)/.*$
      - ^nova_lifecycle/tests/.*$
    vars:
      tox_envlist: all
      tempest_test_regex: ^nova_lifecycle_tempest\.
      # The evacuation tests force a host down.
      tempest_concurrency: 1
      devstack_plugins: &plugins
        nova-lifecycle: "https://{{ zuul.project.canonical_name }}"
      tempest_plugins:
        - nova-lifecycle
    group-vars:
      subnode:
        devstack_plugins: *plugins

- project:
    vars:
      # tox.ini pins every dependency, Nova included.
      tox_install_siblings: false
    check:
      jobs: &jobs
        - openstack-tox-pep8
        - openstack-tox-py311
        - openstack-tox-py313
        - openstack-tox-functional-py311
        - openstack-tox-functional-py313
        - openstack-tox-docs
        - build-openstack-releasenotes
        - nova-lifecycle-tox-functional-eventlet
        - nova-lifecycle-tox-2026.1
        - nova-lifecycle-tox-series
        - nova-lifecycle-tox-sandbox
        - nova-lifecycle-tox-simulation
        - nova-lifecycle-tox-mypy
        - nova-lifecycle-tempest-multinode
    gate:
      jobs: *jobs
    periodic:
      jobs:
        - nova-lifecycle-tox-long
