# The retigraph command. From the repository's root: docker build -f docker/Dockerfile -t retigraph .
FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/retigraph && /opt/retigraph/bin/pip install --no-cache-dir /source

FROM python:3.14-slim
COPY --from=build /opt/retigraph /opt/retigraph
# A home that anyone can write to, so that --user may name any user.
ENV PATH=/opt/retigraph/bin:$PATH HOME=/tmp
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["retigraph"]
CMD ["--help"]
