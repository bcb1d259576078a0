# SPDX-License-Identifier: Apache-2.0
"""The panel's pages and dialogs."""

from django import urls

from nova_lifecycle_dashboard.trash import dialogs
from nova_lifecycle_dashboard.trash import views

urlpatterns = [
    urls.path('', views.Index.as_view(), name='index'),
    urls.path('restore/', dialogs.Restore.as_view(), name='restore'),
    urls.path('purge/', dialogs.Purge.as_view(), name='purge'),
    urls.path('<str:server_id>/', views.Detail.as_view(), name='detail'),
]
