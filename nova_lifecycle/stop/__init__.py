# SPDX-License-Identifier: Apache-2.0
"""A stop that frees the host and loses nothing."""
