"""The server side: the hub, the dashboard and control of many units."""
