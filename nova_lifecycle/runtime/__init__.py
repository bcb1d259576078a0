# SPDX-License-Identifier: Apache-2.0
"""What every feature runs on: hooks, workers and leases."""
