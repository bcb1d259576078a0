# SPDX-License-Identifier: Apache-2.0
"""Skip what each test's APIs would do again, and that no test can see."""

import functools

import fixtures
import jsonschema
from nova.api.openstack.compute import routes


class FastAPIFixture(fixtures.Fixture):

    def _setUp(self):
        # The paste file builds one router for v2 and a second for v2.1.
        router = functools.cache(routes.APIRouterV21)
        self.useFixture(fixtures.MockPatchObject(
            routes.APIRouterV21, 'factory', lambda *args, **kwargs: router()))
        # Placement checks its own schemas anew in each request.
        self.useFixture(fixtures.MockPatchObject(
            jsonschema.validators.validator_for({}), 'check_schema',
            lambda *args, **kwargs: None))
