"""The hub's schema, migrations and queries."""
