---
# Copy to /etc/kolla/globals.d/nova-lifecycle.yml.
nova_tag: "2026.2-lifecycle"
