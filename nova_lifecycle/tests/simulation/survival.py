# SPDX-License-Identifier: Apache-2.0
"""The survival check, asked in any state and under any fault."""

from nova_lifecycle.tests.simulation import model
from nova_lifecycle.tests.simulation import operations


def set_up(cloud):
    """It keeps no state."""


@operations.operation(1)
def ask_about_survival(cloud):
    before = {server: server.row for server in cloud.living}
    if not cloud.ask('GET', 'os-lifecycle/survival', admin=True,
                     headers=operations.LATEST):
        return
    cloud.look()
    for host in cloud.reply.json()['hosts']:
        left = {each['id'] for each in host['left']}
        for server, row in before.items():
            if (host['survivable'] and row == server.row and
                    row.host == host['host'] and server.id not in left and
                    row.task_state != 'deleting'):
                model.require(
                    cloud.SHARED_STORAGE or not row.image_ref,
                    f'{row.host} is survivable, but {server} has a local disk')
                model.require(
                    set(cloud.computes) - {row.host, *cloud.fenced},
                    f'{row.host} is survivable, but no other host is alive')
