"""The engine's process, and how the app and the commands start, watch and steer it."""
