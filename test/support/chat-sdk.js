// A release of the AI SDK together with `holdfast/chat`, bundled as a page's would be.
const { join } = require('node:path');
const { buildSync } = require('esbuild');

const PACKAGES = { 6: 'ai', 7: 'ai-7' };
const bundles = new Map();

/** `files` are those that the bundle was made from. */
function bundle(version) {
  const { outputFiles, metafile } = buildSync({
    stdin: {
      contents: `
        export { AbstractChat, DefaultChatTransport, validateUIMessages } from 'ai';
        export { lastAssistantMessageIsCompleteWithApprovalResponses } from 'ai';
        export { HoldfastChatTransport } from 'holdfast/chat';`,
      resolveDir: join(__dirname, '../..'),
    },
    alias: { ai: PACKAGES[version] },
    bundle: true,
    format: 'cjs',
    metafile: true,
    write: false,
  });
  const module = {};
  new Function('module', outputFiles[0].text)(module);
  return { ...module.exports, files: Object.keys(metafile.inputs) };
}

function chatSdk(version) {
  if (!bundles.has(version)) bundles.set(version, bundle(version));
  return bundles.get(version);
}

module.exports = { chatSdk };
