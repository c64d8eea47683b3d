ARG BASE=python:3.13-slim
FROM ${BASE}

RUN apt-get update \
 && apt-get install --yes --no-install-recommends git git-lfs \
 && rm -rf /var/lib/apt/lists/*

# evalbot's environment stays off PATH: `python` there is the project's, with none of our packages in its way.
# evalbot takes the folder's name as the sign of that.
COPY requirements.txt /opt/
ARG INSTALL="python -m pip --python /opt/evalbot/bin/python install --no-cache-dir --no-compile"
RUN python -m venv --without-pip /opt/evalbot \
 && $INSTALL --require-hashes --only-binary :all: -r /opt/requirements.txt

COPY . /tmp/source
RUN $INSTALL --no-deps --no-index --no-build-isolation /tmp/source \
 && rm -rf /tmp/source

# Only the published image is compiled. For a job that builds this file, compiling every module would cost more
# than a run's few imports do. The standard library is included, since the base image comes without its bytecode.
ARG BYTECODE=
RUN [ -z "$BYTECODE" ] || python -m compileall -q -j 0 -x '/tests?/' \
      /opt/evalbot "$(python -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')"

# No shell, which would drop INPUT_GITHUB-TOKEN and hold back signals.
# -I, so that the project's files cannot shadow evalbot's modules.
ENTRYPOINT ["/opt/evalbot/bin/python", "-I", "-m", "evalbot", "action"]
