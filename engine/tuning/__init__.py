"""The tuning loop: what to try next, who is to blame for a failure, and which variant wins."""
