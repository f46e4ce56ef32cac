"""Values and results as text, the same in the app and in the commands."""
