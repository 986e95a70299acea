FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# rasterio's wheel links to expat, which some builds of the slim image lack.
RUN ldconfig -p | grep -q libexpat.so.1 \
    || (apt-get update && apt-get install -y --no-install-recommends libexpat1 \
        && rm -r /var/lib/apt/lists/*)

# The CPU build is a tenth of the size of the default one. Its dependencies come from PyPI, below.
RUN pip install --no-deps torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu

# The dependencies get a layer of their own, so that a change to the code rebuilds in seconds.
COPY pyproject.toml /source/
RUN python -c "import tomllib; print(*tomllib.load(open('/source/pyproject.toml', 'rb'))['project']['dependencies'], sep='\n')" \
    | pip install -r /dev/stdin

COPY . /source
RUN pip install --no-deps /source \
    && rm -r /source \
    && useradd --uid 10001 --user-group --no-create-home fedorbit \
    && install -d -o fedorbit -g fedorbit -m 2770 \
        /var/lib/fedorbit/cache /var/lib/fedorbit/secret /var/lib/fedorbit/unfinished

ENV FEDORBIT_CACHE=/var/lib/fedorbit/cache GRPC_VERBOSITY=ERROR MALLOC_ARENA_MAX=1 \
    HF_HOME=/var/lib/fedorbit/cache/huggingface \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
USER 10001:10001
ENTRYPOINT ["fedorbit"]
