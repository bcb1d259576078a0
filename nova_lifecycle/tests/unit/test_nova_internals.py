# SPDX-License-Identifier: Apache-2.0
"""Each private method or function of Nova's that we use is as we expect.

nova_signatures.txt lists them, twice if the releases differ. Decorators hide
the signatures, so they are read from the source.
"""

import ast
import functools
import pathlib

import nova
import testtools

from nova_lifecycle import plugin

PACKAGE = pathlib.Path(plugin.__file__).parent
EXPECTED = [
    line.split(' ', 2) for line in pathlib.Path(__file__).with_name(
        'nova_signatures.txt').read_text().splitlines()]
NOT_METHODS = {
    '_ENFORCER', '_api_version', '_SubParsersAction', '_asdict', '_options',
    '_ceiling', '_cloud_version', '_upgrade_checks',
    '_waiting_live_migrations'}


@functools.cache
def methods_in(path):
    """Return a module's methods by ``Class.method``, and its functions."""
    source = pathlib.Path(nova.__file__).parent / path
    module = ast.parse(source.read_text())
    owners = {'': module, **{f'{each.name}.': each for each in module.body
                             if isinstance(each, ast.ClassDef)}}
    return {
        prefix + each.name: each for prefix, owner in owners.items()
        for each in owner.body if isinstance(each, ast.FunctionDef)}


class NovaInternalsTest(testtools.TestCase):

    def test_signatures(self):
        found = [[path, name, ast.unparse(
            methods_in(path)[name].args).removeprefix('self, ')]
            for path, name, _arguments in EXPECTED]
        self.assertEqual([], [each for each in found if each not in EXPECTED])

    def test_each_hook_has_a_seam_and_is_listed(self):
        """A hook whose seam is missing would be ignored in silence."""
        seams = {
            name for path, name, _arguments in EXPECTED
            if 'plugins.overridable' in map(
                ast.unparse, methods_in(path)[name].decorator_list)}
        self.assertEqual(seams, {
            name for each in plugin.FEATURES for name in each.method_hooks})

    def test_each_private_name_that_we_use_is_listed(self):
        used = {
            node.attr for path in PACKAGE.rglob('*.py')
            if 'tests' not in path.relative_to(PACKAGE).parts
            for node in ast.walk(ast.parse(path.read_text()))
            if isinstance(node, ast.Attribute) and node.attr[0] == '_' and
            node.attr[:2] != '__' and
            ast.unparse(node.value) not in ('self', 'super()')}
        listed = {
            part for _path, name,
            _args in EXPECTED for part in name.split('.')}
        self.assertEqual(NOT_METHODS, used - listed)
