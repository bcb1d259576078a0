# SPDX-License-Identifier: Apache-2.0
"""A seeded simulation of a cloud under faults. tools/simulate runs it."""

import importlib

# It chooses between threads and eventlet, before any other import.
importlib.import_module('nova_lifecycle.tests.functional')
