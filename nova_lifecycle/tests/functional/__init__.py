# SPDX-License-Identifier: Apache-2.0
"""Tests through the REST API, on Nova's own services and fixtures."""

# Picks native threads or eventlet, which has to come before other imports.
import nova.tests.functional  # noqa: F401
