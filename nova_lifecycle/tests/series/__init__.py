# SPDX-License-Identifier: Apache-2.0
"""The tests that the series adds to Nova, or changes, run on this Nova."""

import ast
import importlib
import unittest

# Picks native threads or eventlet, which has to come before other imports.
import nova.tests.unit  # noqa: F401
import testtools

from nova_lifecycle.patching import operations
from nova_lifecycle.patching import plan
from nova_lifecycle.patching import tree


def _tests(source):
    """Return the name and code of each test method in a module."""
    return {
        (node.name, ast.dump(node)) for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.FunctionDef) and node.name.startswith('test')}


def _method(test):
    # ddt adds a suffix to the name, and keeps the function that it wraps.
    name = test._testMethodName
    method = getattr(test, name, None)
    return {name, getattr(getattr(method, '__wrapped__', 0), '__name__', name)}


def load_tests(loader, standard_tests, pattern):
    installed = tree.find()
    status = operations.status(installed)
    if not status.applied:
        raise RuntimeError('Run "nova-lifecycle patch apply" first.')
    suite = unittest.TestSuite()
    stock = plan.make(installed, [status.wanted], None).changes
    for path, content in stock.items():
        if not path.startswith('nova/tests/') or not path.endswith('.py'):
            continue
        changed = _tests(installed.read(path)) - _tests(content or b'')
        names = {name for name, _code in changed}
        module = importlib.import_module(path[:-3].replace('/', '.'))
        suite.addTests(
            test for test in testtools.iterate_tests(
                loader.loadTestsFromModule(module))
            if names & _method(test))
    return suite
