# SPDX-License-Identifier: Apache-2.0
"""Stop and start a server at set times."""
