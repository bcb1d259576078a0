# SPDX-License-Identifier: Apache-2.0
"""Sphinx settings for the manual."""

import importlib.metadata

from nova import monkey_patch

# The option and policy pages import Nova.
monkey_patch.patch(backend='threading')

project = 'nova-lifecycle'
version = release = importlib.metadata.version(project)
extensions = ['oslo_config.sphinxext', 'oslo_policy.sphinxext']
html_show_copyright = False
html_theme_options = {'page_width': '1100px'}
