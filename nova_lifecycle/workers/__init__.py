# SPDX-License-Identifier: Apache-2.0
"""Periodic tasks and RPC endpoints: thin shells over the features."""
