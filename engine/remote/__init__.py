"""Other machines, reached through the user's own ssh. Nothing listens there, and no reply is trusted."""
