# From the repository's root: docker build --file deploy/Dockerfile --tag tailsmith .
FROM python:3.14-slim-trixie AS build

# dtaidistance and sktime-cython have no wheels for Linux on Arm, so pip compiles them there.
RUN apt-get update && apt-get install --yes --no-install-recommends build-essential

# PyPI's torch brings CUDA with it. For a small image without it: https://download.pytorch.org/whl/cpu
ARG TORCH_INDEX=https://pypi.org/simple
WORKDIR /src
COPY constraints.txt ./
RUN python -m venv /opt/tailsmith \
    && /opt/tailsmith/bin/pip install --no-cache-dir --constraint constraints.txt --index-url "$TORCH_INDEX" torch
COPY pyproject.toml README.md ./
COPY components components
COPY flows flows
RUN /opt/tailsmith/bin/pip install --no-cache-dir --constraint constraints.txt '.[kubernetes]'

FROM python:3.14-slim-trixie

# A compiled dtaidistance links to the system's OpenMP library.
RUN apt-get update && apt-get install --yes --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --user-group --create-home tailsmith \
    && install -d -o tailsmith -g tailsmith -m 0700 /state \
    && install -d -o tailsmith -g tailsmith /store
COPY --from=build /opt/tailsmith /opt/tailsmith
ENV PATH=/opt/tailsmith/bin:$PATH \
    TAILSMITH_SERVICE=/service/service.yaml \
    DO_NOT_TRACK=1
USER 10001:10001
WORKDIR /home/tailsmith
ENTRYPOINT ["tailsmith"]
CMD ["serve"]
