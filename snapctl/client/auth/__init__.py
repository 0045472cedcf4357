"""Logging in to the API server: kubeconfigs, exec plugins, OIDC and TLS."""
