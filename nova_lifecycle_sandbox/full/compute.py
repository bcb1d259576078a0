# SPDX-License-Identifier: Apache-2.0
"""nova-compute for a host of the full cloud.

The hosts' shared storage is a local directory. libvirt knows shared storage
only by the type of its file system, and would refuse to live-migrate from it.
"""

import importlib
import pathlib
import sys
import typing as ty


def main() -> None:
    sys.argv[0] = 'nova-compute'
    pathlib.Path('/proc/self/comm').write_text(sys.argv[0])
    # First, as it chooses the threading model.
    command = importlib.import_module('nova.cmd.compute')
    libvirt = importlib.import_module('libvirt')
    migrate = libvirt.virDomain.migrateToURI3

    def migrate_from_any_storage(
        domain: ty.Any, uri: str, params: ty.Any = None, flags: int = 0,
    ) -> ty.Any:
        return migrate(domain, uri, params, flags | libvirt.VIR_MIGRATE_UNSAFE)

    libvirt.virDomain.migrateToURI3 = migrate_from_any_storage
    command.main()


if __name__ == '__main__':
    main()
