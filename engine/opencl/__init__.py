"""The only code that touches an OpenCL driver. It runs in workers and in the user's own program."""
