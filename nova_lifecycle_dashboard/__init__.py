# SPDX-License-Identifier: Apache-2.0
"""The Horizon plugin. It calls the REST API, and imports no Nova."""
