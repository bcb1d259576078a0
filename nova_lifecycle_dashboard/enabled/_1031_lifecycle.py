# SPDX-License-Identifier: Apache-2.0
"""What every page of nova-lifecycle needs."""

FEATURE = 'lifecycle'
ADD_INSTALLED_APPS = ['nova_lifecycle_dashboard']
ADD_JS_FILES = ['lifecycle/dialogs.js']
ADD_SCSS_FILES = ['lifecycle/lifecycle.scss']
