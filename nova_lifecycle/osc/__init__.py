# SPDX-License-Identifier: Apache-2.0
"""The ``openstack`` client plugin. Nothing here imports Nova."""
