# SPDX-License-Identifier: Apache-2.0
"""What other features may ask of rebuilds."""

from nova_lifecycle.rebuild import store

copies_of = store.of_server
