"""Results that leave or enter a database: exports, imports, bug reports and clBLAS's files."""
