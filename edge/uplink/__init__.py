"""The unit's MQTT connection."""
