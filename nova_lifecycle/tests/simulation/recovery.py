# SPDX-License-Identifier: Apache-2.0
"""The operations and invariants of a server's ``recovery``."""

from nova_lifecycle.adapters.nova import evacuate
from nova_lifecycle.adapters.nova import servers
from nova_lifecycle.evacuation import recovery
from nova_lifecycle.tests.simulation import invariants
from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations


def set_up(cloud):
    #: By server, what its owner has chosen.
    cloud.choices = {}
    launch = evacuate.launch

    def watched(service, context, instance, *args, power_on, **kwargs):
        choice = {server.id: choice for server, choice
                  in cloud.choices.items()}.get(instance.uuid, 'restart')
        model.require(
            choice != 'manual' or instance.vm_state == 'soft-delete',
            f'A job moves {instance.display_name}, which is manual')
        model.require(choice == 'restart' or not power_on,
                      f'A job boots {instance.display_name}, of {choice}')
        launch(service, context, instance, *args, power_on=power_on, **kwargs)

    cloud.stub_out('nova_lifecycle.adapters.nova.evacuate.launch', watched)


def _stored(cloud, server):
    return recovery.of(
        servers.load(cloud.ctxt, server.id, ('system_metadata',)))


@operations.operation(2, (*operations.ON_HOST, operations.OFFLOADED))
def choose_recovery(cloud, server):
    choice = cloud.random.choice(('restart', 'stopped', 'manual'))
    done = cloud.ask(
        'PUT', server.settings_path, {'server': {'recovery': choice}},
        headers=operations.LATEST)
    if done is not False:
        cloud.choices[server] = choice if done else _stored(cloud, server)


@invariants.ALWAYS.append
def the_choice_of_recovery_is_kept(cloud):
    for server, choice in cloud.choices.items():
        if server.row:
            model.require(_stored(cloud, server) == choice,
                          f'{server} no longer has the recovery {choice}')
