# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of stop."""

from nova_lifecycle.stop import start

release_if_offloaded = start.release_if_offloaded
