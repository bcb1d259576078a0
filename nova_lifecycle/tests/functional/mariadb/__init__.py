# SPDX-License-Identifier: Apache-2.0
"""Tests on MariaDB. They skip if it is not installed."""
