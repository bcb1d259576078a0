# SPDX-License-Identifier: Apache-2.0
"""The trash: a DELETE that can be undone until its deadline."""
