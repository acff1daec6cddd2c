"""Every table's grain, key and columns, declared once."""
