"""Tuning the installed CLBlast. The part that loads it is in `engine/opencl/`."""
