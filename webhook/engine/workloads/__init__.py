"""Decides on a resource that holds pod templates: which templates stay as stored, and which are rendered."""
