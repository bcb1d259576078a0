---
features:
  - |
    ``nova-lifecycle check`` lists the images in Glance whose
    ``img_config_drive`` Nova would refuse.
fixes:
  - |
    A bad ``img_config_drive`` is a 400 that names the image, the property and
    the allowed values, on create, boot from volume, rebuild and rescue. A
    value that goes bad later no longer blocks an existing server.
  - |
    A server from a ``mandatory`` image shows ``config_drive`` as ``True`` while
    it builds, and a ``mandatory`` rescue image gets a drive with libvirt.
