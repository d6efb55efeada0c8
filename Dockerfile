# The gateway in a container. docs/install.md says how to run it.
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION
ENV CGO_ENABLED=0 GOARCH=$TARGETARCH
RUN go build -trimpath -ldflags "-s -w ${VERSION:+-X chela/internal/base/version.Number=$VERSION}" -o /out/chela ./cmd/chela \
    && scripts/notices >/out/THIRD_PARTY_NOTICES.txt \
    && scripts/plugins build /out/plugins

FROM debian:bookworm-slim
# tini collects the processes that commands leave behind. The rest is for the agent's commands.
RUN apt-get update \
    && apt-get install -y --no-install-recommends \
        ca-certificates curl file git jq openssh-client procps python3 python3-venv ripgrep tini tzdata unzip \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 --shell /bin/bash chela
COPY --from=build /out/chela /usr/local/bin/chela
COPY --from=build /out/plugins /usr/local/lib/chela/plugins
COPY --from=build /src/LICENSE /out/THIRD_PARTY_NOTICES.txt /usr/local/share/doc/chela/

USER 1000:1000
ENV HOME=/home/chela LANG=C.UTF-8
WORKDIR /home/chela
VOLUME /home/chela
EXPOSE 18789
HEALTHCHECK --interval=30s --timeout=15s --start-period=30s CMD ["chela", "health"]
ENTRYPOINT ["tini", "--", "chela"]
# A published port cannot reach loopback. Off loopback the gateway insists on a token or a password,
# and makes a token if it has neither.
CMD ["gateway", "run", "--bind", "lan"]
