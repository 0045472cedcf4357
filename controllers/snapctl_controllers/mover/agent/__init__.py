"""The program in a mover's pod. It runs restic, and never talks to Kubernetes."""
