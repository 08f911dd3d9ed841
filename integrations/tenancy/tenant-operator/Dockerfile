# Build it from the root of the repository:
#   docker build -f integrations/tenancy/tenant-operator/Dockerfile -t tenant-operator:1.0.0 .
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release -p tenant-operator

FROM debian:trixie-slim
COPY --from=build /source/target/release/tenant-operator /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["tenant-operator"]
