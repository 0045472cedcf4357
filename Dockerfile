FROM python:3.13-slim AS build
COPY . /src
RUN python -m venv --without-pip /opt/snapctl \
    && python -m pip --python /opt/snapctl/bin/python install --no-cache-dir "/src[backup]"

FROM python:3.13-slim
COPY --from=build /opt/snapctl /opt/snapctl
ENV PATH=/opt/snapctl/bin:$PATH
# A number, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["snapctl"]
CMD ["run"]
