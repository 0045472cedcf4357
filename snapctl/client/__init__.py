"""Talking to the API server: kubeconfigs, credentials, transport and verbs."""
