"""Which device a network runs on."""

from manicap.capture.placement import device_of, network_device, placed

__all__ = ["device_of", "network_device", "placed"]
