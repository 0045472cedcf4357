# Holds a pod's namespaces, as Kubernetes' pause image does.
FROM python:3.13-slim
CMD ["sleep", "infinity"]
