"""What agents investigate again and again, and where the answer is."""
