"""What a call must compute, worked out on the host, and the calls that every variant must get right."""
