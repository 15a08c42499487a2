"""The relay: makes the real object for each stand-in, and keeps the two in step."""
