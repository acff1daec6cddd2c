"""Where each mined memory stands against the ledger, the instruction files, later statements and the code."""
