"""The classifier, the model gateway with its back ends, and evaluation."""
