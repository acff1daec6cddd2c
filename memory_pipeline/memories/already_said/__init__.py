"""Is this already said? Runs ask `by_meaning`. Hooks and `check`, which have no encoder, ask `by_words`."""
