"""YAML and JSON text as people save it: decoding, parsing with positions, and editing in place."""
