"""Admission and conversion webhooks: what users declare, and the server, certificates and registration behind it."""
