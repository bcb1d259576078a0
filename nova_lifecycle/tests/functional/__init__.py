# SPDX-License-Identifier: Apache-2.0
"""Tests through the REST API, on Nova's own services and fixtures."""

import gc
import importlib
import logging
import os

# Native threads, as the services have by default; 0 picks eventlet.
os.environ.setdefault('OS_NOVA_DISABLE_EVENTLET_PATCHING', '1')
# This applies the choice, which has to come before any other import.
importlib.import_module('nova.tests.functional')

# Each test builds a whole cloud, and the collector would walk it many times.
gc.set_threshold(200_000, 10, 10)

# It reports each pool's end after the test has stopped capturing the log.
logging.getLogger('nova.thread_pool_factory').setLevel(logging.WARNING)
