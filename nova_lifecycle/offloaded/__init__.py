# SPDX-License-Identifier: Apache-2.0
"""An offloaded server takes the calls that a stopped one takes."""
