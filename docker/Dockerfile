# Build it from the repository's root, with --target cpu or --target cuda.
# The base needs python3 (3.14 or later, with venv) and glibc 2.28 or later.
ARG BASE_IMAGE=python:3.15-slim-trixie

FROM ${BASE_IMAGE} AS build
ENV PATH=/opt/signserve/venv/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /source
RUN python3 -m venv /opt/signserve/venv
COPY constraints.txt .

FROM build AS build-cpu
# Optional: PyTorch's index of CPU builds, which leave out several GB of CUDA libraries.
ARG TORCH_INDEX
ARG TORCH=torch==2.16.0
ARG TORCHVISION=torchvision==0.29.2
RUN sed --in-place '/^torch/d' constraints.txt \
    && pip install --constraint constraints.txt ${TORCH_INDEX:+--no-deps --index-url "${TORCH_INDEX}"} \
        "${TORCH}" "${TORCHVISION}"
COPY . /source/project
RUN pip install --constraint constraints.txt ./project \
    && signserve fetch --convert --cache-dir /opt/signserve/cache \
    && chmod -R a+rX /opt/signserve/cache

FROM build AS build-cuda
# These wheels carry their own CUDA libraries, so the host needs only the driver and the container toolkit.
RUN pip install --constraint constraints.txt torch torchvision
COPY . /source/project
RUN pip install --constraint constraints.txt ./project \
    && signserve fetch --cache-dir /opt/signserve/cache

FROM ${BASE_IMAGE} AS runtime
ENV PATH=/opt/signserve/venv/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    SIGNSERVE_HOST=0.0.0.0 \
    SIGNSERVE_CACHE_DIR=/cache \
    HOME=/cache \
    TMPDIR=/cache
RUN useradd --system --uid 10001 --no-create-home --no-log-init signserve \
    && install --directory --mode 1777 /cache
COPY docker/entrypoint.sh /usr/local/bin/entrypoint
# Models mounted at /srv/model_store are served beside the bundled ones.
WORKDIR /srv
USER 10001
# The only place that is written to, so the root can be read-only.
VOLUME /cache
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=120s CMD ["python", "-S", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', os.getenv('SIGNSERVE_PORT', 8080)); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["entrypoint"]
CMD ["serve"]

FROM runtime AS cuda
# Not `auto`: a container that was given no GPU should say so, and not be slow.
ENV SIGNSERVE_DEVICE=cuda NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Or torch would compile kernels for some operators as it runs, and the image has no C compiler.
ENV TORCH_DISABLE_NATIVE_JIT=1
COPY --from=build-cuda /opt/signserve /opt/signserve

FROM runtime AS cpu
ENV SIGNSERVE_DEVICE=cpu
COPY --from=build-cpu /opt/signserve /opt/signserve
