"""The scenario: its schema, presets and loading."""
