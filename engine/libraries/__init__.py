"""What can be tuned, each behind the one interface that the engine and the screens know."""
