"""The app. It never loads pyopencl."""
