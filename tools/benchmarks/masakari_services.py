# SPDX-License-Identifier: Apache-2.0
"""Run Masakari's API and engine in one process, so that they need no broker.

``evacuation.py`` starts this with the Python of Masakari's own environment.
"""

import importlib
import sys


def main() -> None:
    # This import chooses the threading model, so it comes first.
    importlib.import_module('masakari.cmd')
    config, objects, service = (
        importlib.import_module(f'masakari.{name}')
        for name in ('config', 'objects', 'service'))
    config.parse_args(sys.argv)
    importlib.import_module('oslo_log.log').setup(config.CONF, 'masakari')
    objects.register_all()
    service.Service.create(
        binary='masakari-engine', topic=config.CONF.masakari_topic).start()
    api = service.WSGIService('masakari_api')
    api.start()
    api.wait()


if __name__ == '__main__':
    main()
