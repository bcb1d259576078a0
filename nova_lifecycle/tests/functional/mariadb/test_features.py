# SPDX-License-Identifier: Apache-2.0
"""The features' own functional tests, once more on MariaDB.

By default, those that lean hardest on SQL. LIFECYCLE_TEST_MARIADB is a
regular expression that picks others by id; "." picks them all.
"""

import importlib
import os
import pkgutil
import re
import unittest

from nova_lifecycle.tests import functional
from nova_lifecycle.tests.functional import base as functional_base
from nova_lifecycle.tests.functional.mariadb import base

DEFAULT = '|'.join([
    r'evacuation\..*(listed_paged_and_pruned|test_lease_is_respected)',
    r'orphans\..*(into_the_trash_and_out|QueueTest|pages_and_filters)',
    r'stop\.test_stock_faults.*spares_the_snapshot',
    r'test_events\.ListTest',
    r'trash\.test_owners.*found_by_time',
    r'trash\.test_release.*can_be_undone',
    r'trash\.test_api.*(test_the_cap|pages_run_across_cells)',
])


def _feature_test_classes():
    prefix = f'{functional.__name__}.'
    for found in pkgutil.walk_packages(functional.__path__, prefix):
        if '.test_' in found.name and not found.name.startswith(__package__):
            for value in vars(importlib.import_module(found.name)).values():
                if (isinstance(value, type) and
                        issubclass(value, functional_base.LifecycleTestCase)):
                    yield value


def load_tests(loader, tests, pattern):
    wanted = re.compile(os.environ.get('LIFECYCLE_TEST_MARIADB') or DEFAULT)
    suite = unittest.TestSuite()
    for original in _feature_test_classes():
        feature = original.__module__.removeprefix(f'{functional.__name__}.')
        name = f'{feature}.{original.__name__}'
        on_mariadb = type(
            name, (base.OnMariaDB, original), {'__module__': __name__})
        suite.addTests(
            on_mariadb(method) for method in loader.getTestCaseNames(original)
            if wanted.search(f'{name}.{method}'))
    return suite
