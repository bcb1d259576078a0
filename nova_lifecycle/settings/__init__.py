# SPDX-License-Identifier: Apache-2.0
"""One resource for what features keep about a server."""
