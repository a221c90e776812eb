FROM python:3.14-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/loregate \
    && /opt/loregate/bin/pip install --no-cache-dir -c constraints.txt '.[otel]'
RUN HF_HOME=/opt/models /opt/loregate/bin/python -c \
    "from loregate.config import DEFAULT_EMBEDDING_MODEL as name; from loregate.memory.models import load_model; load_model(name)" \
    && chmod -R a+rX /opt/models

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home loregate \
    && install -d -o loregate -g loregate -m 700 /data
COPY --from=build /opt/loregate /opt/loregate
COPY --from=build --chown=loregate /opt/models /opt/models
ENV PATH=/opt/loregate/bin:$PATH \
    HF_HOME=/opt/models \
    LOREGATE_HOST=0.0.0.0 \
    LOREGATE_PORT=4000 \
    LOREGATE_DATA_DIR=/data \
    LOREGATE_LOG_FORMAT=json
USER 10001
VOLUME /data
EXPOSE 4000
# http.client, unlike urllib, does not go through a proxy that is set for the providers.
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['LOREGATE_PORT'])); c.request('GET', '/health/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["loregate"]
CMD ["serve"]
