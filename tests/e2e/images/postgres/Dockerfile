# On the base of snapctl's own image, so that a node holds that layer once. Only the JIT compiler needs LLVM.
FROM python:3.13-slim
RUN mkdir -p /etc/postgresql-common && echo "create_main_cluster = false" > /etc/postgresql-common/createcluster.conf \
    && useradd --uid 999 --user-group --home-dir /var/lib/postgresql postgres \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        --option Dpkg::Options::=--force-confold postgresql \
    && apt-get clean && rm -rf /var/lib/apt/lists/*_* \
    && rm -rf /usr/lib/*/libLLVM* /usr/lib/*/libz3* /usr/lib/postgresql/*/lib/bitcode \
    && ln -s /usr/lib/postgresql/*/bin/* /usr/local/bin/
USER 999
