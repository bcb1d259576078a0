---
# Copy to /etc/kolla/globals.d/nova-lifecycle.yml. In globals.yml, set
# nova_lifecycle_registry to the registry that kolla-build pushed to.
nova_lifecycle_images: "{{ nova_lifecycle_registry }}/nova-lifecycle"
nova_lifecycle_tag: "2026.2-lifecycle"

# libvirt and the proxies keep their stock images.
nova_api_image_full: "{{ nova_lifecycle_images }}/nova-api:{{ nova_lifecycle_tag }}"
nova_scheduler_image_full: "{{ nova_lifecycle_images }}/nova-scheduler:{{ nova_lifecycle_tag }}"
nova_conductor_image_full: "{{ nova_lifecycle_images }}/nova-conductor:{{ nova_lifecycle_tag }}"
nova_super_conductor_image_full: "{{ nova_lifecycle_images }}/nova-conductor:{{ nova_lifecycle_tag }}"
nova_compute_image_full: "{{ nova_lifecycle_images }}/nova-compute:{{ nova_lifecycle_tag }}"
nova_compute_ironic_image_full: "{{ nova_lifecycle_images }}/nova-compute-ironic:{{ nova_lifecycle_tag }}"
horizon_image_full: "{{ nova_lifecycle_images }}/horizon:{{ nova_lifecycle_tag }}"
