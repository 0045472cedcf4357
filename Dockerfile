FROM restic/restic:0.18.1 AS restic

FROM python:3.13-slim AS build
COPY . /src
# py-rattler only fetches the servers of the local control plane, which no pod runs.
RUN python -m venv --without-pip /opt/snapctl \
    && python -m pip --python /opt/snapctl/bin/python install --no-cache-dir "/src[backup]" \
    && python -m pip --python /opt/snapctl/bin/python uninstall --yes py-rattler

FROM python:3.13-slim
COPY --from=build /opt/snapctl /opt/snapctl
COPY --from=restic /usr/bin/restic /opt/snapctl/bin/restic
ENV PATH=/opt/snapctl/bin:$PATH
# In an image that is built on this one, `pip install` adds to snapctl's environment, which has no pip of its own.
ENV PIP_PYTHON=/opt/snapctl/bin/python
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["snapctl"]
CMD ["run"]
