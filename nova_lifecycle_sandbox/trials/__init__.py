# SPDX-License-Identifier: Apache-2.0
"""Runs that put the product through its paces on a sandbox, by REST."""
