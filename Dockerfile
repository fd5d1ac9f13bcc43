# The runtime needs only glibc and libgcc, no older than the builder's; it need not have a shell.
ARG BUILD_IMAGE=rust:1.95-bookworm
ARG RUNTIME_IMAGE=debian:bookworm-slim

FROM ${BUILD_IMAGE} AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock README.md LICENSE ./
COPY config config
COPY crates crates
COPY templates templates
COPY src src
RUN cargo build --release --locked \
    && strip target/release/widelane \
    && mkdir /data

FROM ${RUNTIME_IMAGE}
COPY --from=build /build/target/release/widelane /usr/local/bin/widelane
COPY --from=build /build/LICENSE /usr/share/doc/widelane/LICENSE
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /data /data
# Numeric, so that Kubernetes can tell that it is not root.
USER 65532:65532
# The defaults become 0.0.0.0:$PORT, or 8080, and /data.
ENV WIDELANE_IN_IMAGE=1
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s CMD ["widelane", "health"]
ENTRYPOINT ["widelane"]
CMD ["serve"]
