"""The database: its records, its file, and the state that follows from them."""
