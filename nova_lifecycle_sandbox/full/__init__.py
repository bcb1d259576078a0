# SPDX-License-Identifier: Apache-2.0
"""The full cloud: MariaDB, RabbitMQ, Cinder, and guests under libvirt."""
