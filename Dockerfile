# BASE needs only `node` on its PATH, and BUILDER npm as well.
ARG BASE=node:24-slim
ARG BUILDER=node:24-slim
# `prebuilt` is for machines that reach no registry. Its context holds just package.json, dist/ and node_modules/.
ARG SOURCE=compiled

# The output is plain JavaScript, so one build serves every platform.
FROM --platform=$BUILDPLATFORM ${BUILDER} AS compiled
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts

FROM scratch AS prebuilt
COPY . /app

FROM ${SOURCE} AS source

FROM ${BASE}
LABEL org.opencontainers.image.title="past-scheduler" org.opencontainers.image.licenses="Apache-2.0"
ENV NODE_ENV=production
WORKDIR /app
COPY --from=source /app/node_modules node_modules
COPY --from=source /app/package.json ./
COPY --from=source /app/dist dist
# Numeric, so that the kubelet can tell that it is not root.
USER 65532:65532
ENTRYPOINT ["node", "dist/cli/main.js"]
