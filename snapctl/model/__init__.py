"""Typed resources, their JSON form and their CRDs."""
