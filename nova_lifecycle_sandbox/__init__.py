# SPDX-License-Identifier: Apache-2.0
"""A throw-away OpenStack cloud in one directory, for demos and tests."""
