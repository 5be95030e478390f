#!/usr/bin/env bash
# What `npm test` cannot check offline: an install from a git URL, on Node 22 or later, with openai 7, vitest and a plain jest.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT

if ! node -e 'process.exit(parseInt(process.versions.node) < 22 ? 1 : 0)'; then
  command -v micromamba >/dev/null || { echo 'This check needs Node 22 or later, or micromamba to get it.' >&2; exit 1; }
  micromamba create --yes --quiet --prefix "$scratch/node" --override-channels --channel conda-forge nodejs=22
  # Only `node`, so that npm and its settings stay the ones in use.
  mkdir "$scratch/bin" && ln -s "$scratch/node/bin/node" "$scratch/bin/node"
  export PATH="$scratch/bin:$PATH"
fi

# A repository of the files as they are now, committed or not.
git init --quiet "$scratch/holdfast"
git --git-dir "$scratch/holdfast/.git" --work-tree . add --all
git -C "$scratch/holdfast" -c user.name=check -c user.email=check@localhost commit --quiet --message 'Check the install'

export TEST_PROJECT="$scratch/project"
mkdir "$TEST_PROJECT"
(
  cd "$TEST_PROJECT"
  echo '{ "private": true }' >package.json
  npm install "git+file://$scratch/holdfast" openai@7 vitest@5 jest@30 @types/node@22
  node --version
  npm ls --depth 0
)

npm run jest -- test/e2e/package.test.ts test/models/openai \
  --moduleNameMapper "{ \"^openai\$\": \"$TEST_PROJECT/node_modules/openai\" }"
cd "$TEST_PROJECT"
npx --no-install vitest run vitest.test.mjs
npx --no-install jest jest.test.cjs
