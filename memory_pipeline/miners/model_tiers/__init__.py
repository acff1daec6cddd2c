"""The model's way to do each tier. Code checks every answer against the evidence before anything rests on it."""
