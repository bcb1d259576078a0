# SPDX-License-Identifier: Apache-2.0
"""Build with pbr, and ship the patch series inside the package."""

import os
import pathlib
import shutil

import setuptools
from setuptools.command import build_py

VERSION = '1.0.0'


class BuildWithPatches(build_py.build_py):
    """Copy patches/ to where nova_lifecycle.patching.series looks for it."""

    def run(self):
        super().run()
        if not self.editable_mode:
            target = pathlib.Path(
                self.build_lib, 'nova_lifecycle', 'patching', 'patches')
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree('patches', target)


class Distribution(setuptools.Distribution):

    def run_commands(self):
        # Given to setup(), it would be replaced by pbr's own commands.
        self.cmdclass['build_py'] = BuildWithPatches
        super().run_commands()


# Left alone, pbr takes the version from git tags, and so fails in an archive
# and guesses in a shallow clone.
os.environ['PBR_VERSION'] = VERSION
os.environ.setdefault('SKIP_GENERATE_AUTHORS', '1')
os.environ.setdefault('SKIP_WRITE_GIT_CHANGELOG', '1')
os.environ.setdefault('SKIP_GENERATE_RENO', '1')

setuptools.setup(pbr=True, distclass=Distribution)
