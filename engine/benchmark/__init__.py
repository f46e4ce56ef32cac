"""What our kernels are measured against: the BLAS of the host, and a benchmark's question and answers."""
