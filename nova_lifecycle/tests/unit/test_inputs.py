# SPDX-License-Identifier: Apache-2.0
"""What must hold of every option, ours and Nova's."""

import importlib
import pkgutil

from nova.api.openstack.compute import schemas
from oslo_config import cfg
import testtools

from nova_lifecycle.api import server_options
from nova_lifecycle import conf


def names_in(schema):
    if isinstance(schema, dict):
        yield from schema.get('properties', ())
        schema = list(schema.values())
    if isinstance(schema, list):
        for each in schema:
            yield from names_in(each)


class InputsTest(testtools.TestCase):

    def test_every_number_has_an_upper_bound(self):
        self.assertEqual([], [
            opt.name for opt in conf.OPTS
            if isinstance(opt, cfg.IntOpt) and opt.type.max is None])

    def test_no_name_of_novas_is_taken_for_ours(self):
        names = set()
        for module in pkgutil.iter_modules(schemas.__path__):
            found = importlib.import_module(
                f'.{module.name}', schemas.__name__)
            names.update(names_in([
                value for name, value in vars(found).items()
                if not name.startswith('__')]))
        self.assertIn('imageRef', names)
        self.assertEqual([], list(filter(server_options._has_prefix, names)))
