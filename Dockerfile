# Debian rather than Alpine, since the native modules come built for glibc.
FROM node:22-bookworm-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN sh scripts/stage.sh /opt/remit

FROM node:22-bookworm-slim
COPY --from=build /opt/remit /opt/remit
# The compose file's volumes take their owner from these folders.
RUN ln -s /opt/remit/dist/apps/cli/src/main.js /usr/local/bin/remit && install -d -o 1000 -g 1000 /secrets /data
ENV NODE_ENV=production REMIT_HOST=0.0.0.0 REMIT_PORT=8080
# With room for the work in flight, it dies young and is not copied. See docs/performance.md.
ENV NODE_OPTIONS=--max-semi-space-size=64
USER 1000:1000
WORKDIR /data
EXPOSE 8080
ENTRYPOINT ["remit"]
CMD ["--help"]
