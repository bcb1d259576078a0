# SPDX-License-Identifier: Apache-2.0
"""Emulated BMCs: ``python -m nova_lifecycle_sandbox.bmc.PROTOCOL DIR HOST``.

Each protocol is a process of its own, so that one can die without the other.
"""
