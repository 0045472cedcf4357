"""The manifests that install a controller (CRDs, RBAC and a Deployment), made from its declaration."""
