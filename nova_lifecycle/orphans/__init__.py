# SPDX-License-Identifier: Apache-2.0
"""Servers whose user or project was deleted in Keystone."""
