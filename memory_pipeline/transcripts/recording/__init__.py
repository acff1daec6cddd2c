"""What every reader reports to: a session, with the rules for its prompts, tool calls and outputs."""
