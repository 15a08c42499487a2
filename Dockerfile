# Any image with Python 3.11 or later and its venv module. The benchmarks and the image test use this one's version.
ARG BASE_IMAGE=python:3.14-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY policies/default.yaml policies/
COPY webhook webhook
RUN python3 -m venv /opt/raypolicy \
    && /opt/raypolicy/bin/pip install --no-cache-dir --constraint requirements.lock . \
    && /opt/raypolicy/bin/pip uninstall --yes pip

FROM ${BASE_IMAGE}
COPY --from=build /opt/raypolicy /opt/raypolicy
ENV PATH=/opt/raypolicy/bin:/usr/local/bin:/usr/bin:/bin PYTHONDONTWRITEBYTECODE=1
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["raypolicy"]
CMD ["serve", "--host=0.0.0.0"]
