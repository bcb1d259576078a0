# SPDX-License-Identifier: Apache-2.0
"""Three MariaDB nodes, behind an HAProxy that deals connections to all."""

import re
import subprocess

from nova_lifecycle_sandbox import config
from nova_lifecycle_sandbox import layout

NODES = ('galera1', 'galera2', 'galera3')
PROVIDER = '/usr/lib/galera/libgalera_smm.so'
PROGRAMS = ('haproxy', 'lsof', 'rsync', 'wsrep_sst_rsync')


class Galera:

    def __init__(self, paths: layout.Layout, settings: layout.Settings):
        self._paths = paths
        self._settings = settings
        self._first = settings.blocks['galera']

    def port(self, node: str, offset: int = 0) -> int:
        """Each has three: for SQL, for the group, and for catching up."""
        return self._first + 3 * NODES.index(node) + offset

    def ini(self, node: str) -> config.Ini:
        def address(name: str, offset: int) -> str:
            return f'{layout.LOOPBACK}:{self.port(name, offset)}'

        return {'mysqld': {
            'datadir': self._paths.state / node,
            'port': self.port(node),
            'binlog_format': 'row',
            'innodb_autoinc_lock_mode': 2,
            'innodb_log_file_size': '16M',
            'wsrep_on': 'on',
            'wsrep_provider': PROVIDER,
            'wsrep_node_name': node,
            'wsrep_node_address': address(node, 1),
            'wsrep_cluster_address':
                'gcomm://' + ','.join(address(each, 1) for each in NODES),
            'wsrep_sst_method': 'sandbox',
            # One node joins at a time, so they share the port for that.
            'wsrep_sst_receive_address': address(NODES[-1], 3),
            'wsrep_provider_options':
                f'"gmcast.listen_addr=tcp://{address(node, 1)};'
                f'ist.recv_addr={address(node, 2)};'
                f'gcache.size=32M;pc.recovery=false"',
            # OpenStack expects to read its own writes, from any node.
            'wsrep_sync_wait': 1}}

    def haproxy(self) -> str:
        return '\n'.join([
            'listen mariadb',
            f'  bind {layout.LOOPBACK}:{self._settings.port("mariadb")}',
            '  balance roundrobin',
            '  maxconn 1000',
            '  option redispatch 1',
            '  timeout connect 5s',
            '  timeout client 1d',
            '  timeout server 1d',
            *(f'  server {node} {layout.LOOPBACK}:{self.port(node)}'
              for node in NODES), ''])

    def choose_founder(self) -> str:
        """Return the node of a stopped cluster that has the last commit."""
        def last_commit(node: str) -> int:
            said = subprocess.run(
                ['/usr/sbin/mariadbd',
                 f'--defaults-file={self._paths.conf(node)}',
                 '--wsrep-recover'], capture_output=True, text=True).stderr
            found = re.search(r'Recovered position: \S+?:(-?\d+)', said)
            return int(found[1]) if found else -1

        founder = max(NODES, key=last_commit)
        state = self._paths.state / founder / 'grastate.dat'
        state.write_text(state.read_text().replace(
            'safe_to_bootstrap: 0', 'safe_to_bootstrap: 1'))
        return founder
