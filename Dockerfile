# A Holdfast worker. Mount or copy your agents file to /app/agents.ts.
# Temporal's native module needs glibc, so an Alpine image will not do.
FROM node:22.20.0-bookworm-slim AS base

FROM base AS build
WORKDIR /holdfast
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY scripts scripts
COPY console console
COPY src src
RUN npm run build
# The peers are also development packages, and npm keeps them only once they are nothing else.
# Without `peerDependenciesMeta` the S3 client is no longer optional, so it stays too.
RUN npm pkg delete devDependencies scripts peerDependenciesMeta && npm prune --ignore-scripts

FROM base
# Certificates for TLS to Temporal, and Python for the run_python tool.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates python3 \
  && rm -rf /var/lib/apt/lists/*
# One flat node_modules, so that the agents file imports the same holdfast and zod as the worker.
COPY --from=build /holdfast/node_modules /app/node_modules
COPY --from=build /holdfast/package.json /app/node_modules/holdfast/
COPY --from=build /holdfast/dist /app/node_modules/holdfast/dist
RUN install --directory --owner node --group node /app/workspace

ENV NODE_ENV=production
USER node
WORKDIR /app/workspace
ENTRYPOINT ["node", "/app/node_modules/holdfast/dist/cli/main.js"]
CMD ["worker", "--agents", "/app/agents.ts"]
