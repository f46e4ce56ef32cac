"""The health of devices: temperature, clock, power, memory, load, throttling and who else uses them."""
