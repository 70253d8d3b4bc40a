# The slim image has the C compiler that ring and zstd need.
FROM rust:1.95-slim-trixie AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
COPY crates crates
COPY src src
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/build/target \
    cargo build --profile dist --locked && cp target/dist/toolspan /toolspan

# The same Debian release, for its glibc. It has CA roots, and no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /toolspan /usr/local/bin/toolspan
# A number, because Kubernetes cannot check a name against runAsNonRoot.
USER 65532:65532
ENV HOME=/home/nonroot
ENTRYPOINT ["/usr/local/bin/toolspan"]
CMD ["--help"]
