ARG BUILD_IMAGE=rust:1-bookworm
FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# The ldd line fails the build if the binary is not static.
RUN binary=$(.ci/build-static sidecar) \
 && mkdir -p /out/etc/ssl/certs \
 && cp "$binary" /out/probeshim \
 && ! ldd /out/probeshim | grep -q 'libc\.so' \
 && cat /usr/share/ca-certificates/mozilla/*.crt >/out/etc/ssl/certs/ca-certificates.crt

FROM build AS build-injector
RUN binary=$(.ci/build-static probeshim-injector) && cp "$binary" /probeshim-injector

# docker build --target injector
FROM scratch AS injector
LABEL org.opencontainers.image.title="probeshim-injector" \
      org.opencontainers.image.description="Adds the probeshim sidecar to pods as they are created" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build-injector /probeshim-injector /
USER 65532:65532
ENTRYPOINT ["/probeshim-injector"]

# The sidecar is last, so that it is the default.
FROM scratch AS sidecar
LABEL org.opencontainers.image.title="probeshim" \
      org.opencontainers.image.description="Turns what an app's status endpoint says into 200 or 503" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /out /
# So that `kubectl exec POD -c probeshim -- probeshim status` needs no path.
ENV PATH=/
USER 65532:65532
EXPOSE 18503
ENTRYPOINT ["/probeshim"]
CMD ["serve"]
