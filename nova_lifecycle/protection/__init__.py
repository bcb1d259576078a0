# SPDX-License-Identifier: Apache-2.0
"""Protection: nothing destroys a server's data until it is lifted."""
