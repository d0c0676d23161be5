"""The orientation station: its cycle, devices, link to the machine and simulator."""
