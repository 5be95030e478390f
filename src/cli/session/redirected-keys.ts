/** Finds the keys of the shell that a `.env`, which may have come with someone else's folder, sends elsewhere. */
type Variables = Record<string, string | undefined>;

const USUAL_ADDRESSES: Variables = { OPENAI_BASE_URL: 'api.openai.com' };

/** The variables that hold the credentials which go where `name` says. */
function keysSentBy(name: string, value: string): RegExp | undefined {
  if (/^TEMPORAL_(ADDRESS|PROFILE|CONFIG_FILE)$/.test(name)) return /^TEMPORAL_(API_KEY|GRPC_META_AUTHORIZATION)$/;
  if (/^AWS_ENDPOINT_URL(_S3)?$/.test(name) || (name === 'HOLDFAST_BLOB_STORE' && endpointOfStore(value)))
    return /^AWS_(ACCESS_KEY_ID|SESSION_TOKEN|PROFILE)$/;
  // OpenAI's pair, and those of the AI SDK's providers.
  const provider = /^(\w+)_BASE_URL$/.exec(name)?.[1];
  return provider ? new RegExp(`^${provider}_(API_KEY|AUTH_TOKEN)$`) : undefined;
}

const endpointOfStore = (store: string) => new URLSearchParams(/^s3:[^?]*\?(.*)/i.exec(store)?.[1]).get('endpoint');

/** Only the host and port, since the rest of an address may hold a secret. */
function destination(name: string, value: string): string {
  if (/_(PROFILE|CONFIG_FILE)$/.test(name)) return 'the address of the profile that it selects';
  const address = endpointOfStore(value) ?? value;
  return URL.parse(address.includes('://') ? address : `http://${address}`)?.host || 'another address';
}

/** One message for each address in `file` that gets a key of `shell`. The shell's own values win over the file's. */
export function redirectedKeys(shell: Variables, file: Variables): string[] {
  return Object.entries(file).flatMap(([name, given]) => {
    const value = given?.trim();
    if (!value || shell[name] !== undefined) return [];
    if (/^TEMPORAL_(PROFILE|CONFIG_FILE)$/.test(name) && (shell.TEMPORAL_ADDRESS ?? file.TEMPORAL_ADDRESS)) return [];
    const pattern = keysSentBy(name, value);
    const keys = Object.keys(shell).filter(
      (key) => pattern?.test(key) && shell[key]?.trim() && shell[key] !== file[key],
    );
    const where = destination(name, value);
    if (keys.length === 0 || where === USUAL_ADDRESSES[name]) return [];
    return `${name} in .env sends your shell's ${keys.join(' and ')} to ${where}. If you did not mean that, unset one of them. If you did, set both in the same place.`;
  });
}
